/* As shares_test.c, for the table of native stacks. */
#include "features/native/locations.h"
#include "three_rubies.h"

#define MAX_NATIVE_PAIRS 250000

static uint64_t taken_pairs;
static uint32_t serial;

bool __real_rbp_shares_allow(const void *engine, const void *target, uint64_t limit, uint64_t used, uint64_t held);
bool __wrap_rbp_shares_allow(const void *engine, const void *target, uint64_t limit, uint64_t used, uint64_t held);
bool __wrap_rbp_kernel_read(struct rbp_kernel *symbols);

bool __wrap_rbp_shares_allow(const void *engine, const void *target, uint64_t limit, uint64_t used, uint64_t held)
{
	return __real_rbp_shares_allow(engine, target, limit, used + (limit == MAX_NATIVE_PAIRS ? taken_pairs : 0),
				       held);
}

/* A function at each byte. */
bool __wrap_rbp_kernel_read(struct rbp_kernel *symbols)
{
	*symbols = (struct rbp_kernel){ .text = RBP_KERNEL_TEXT, .text_end = UINT64_MAX };
	RBP_VEC_PUSH(&symbols->names, 'f');
	RBP_VEC_PUSH(&symbols->names, 0);
	for (uint64_t i = 0; i < 256; i++)
		RBP_VEC_PUSH(&symbols->functions, { .address = RBP_KERNEL_TEXT + i });
	return true;
}

/* Gives each tick a new kernel frame. */
static void vary(const struct kernel_record *record)
{
	struct rbp_native_record *native = record->data;

	if (native->header.kind == RBP_RECORD_NATIVE) {
		native->kernel_count = 1;
		native->kernel[0] = RBP_KERNEL_TEXT + ++serial;
	}
	host_on_record(record);
}

TEST(each_process_has_a_share_of_the_native_stacks_in_each_period_and_may_repeat_those)
{
	host_reset();
	host.options.probes = false;
	host.options.native.enabled = true;
	host.options.context.trace_context = false;
	record_three(vary);
	taken_pairs = closed_at_32(MAX_NATIVE_PAIRS);
	for (int period = 0; period < 2; period++) {
		serial = 0;
		tick(single, 1);
		serial = 0;
		tick(single, 40);
		serial = 0;
		tick(single, 1);
		serial = 100;
		tick(master, 40);
		const struct rbp_profile *profile = host_cut();

		EXPECT_SUM(profile, 40 - 31, "samples", .pid = single->pid, .leaf = RBP_FRAME_NATIVE_LOST);
		EXPECT_SUM(profile, 40 - 15, "samples", .pid = master->pid, .leaf = RBP_FRAME_NATIVE_LOST);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_NATIVE_LOST_TOO_MANY), 80 - 46);
	}
	assert_int_equal(host_logged("were left out to bound memory"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_process_has_a_share_of_the_native_stacks_in_each_period_and_may_repeat_those),
	};

	return cmocka_run_group_tests_name("native shares", tests, NULL, host_teardown);
}
