/* As check_test.c, for the copies of the machine's stack. */
#include "examples.h"
#include "features/native/abi/records.h"

TEST(a_copy_passes_at_its_two_sizes_and_at_no_other)
{
	static const struct example examples[] = {
		{ "a tick's machine stack", RBP_RECORD_NATIVE, RBP_NATIVE_BYTES(RBP_TICK_PAGES), { 0 }, 0 },
		{ "a wait's machine stack", RBP_RECORD_NATIVE, RBP_NATIVE_BYTES(RBP_OFFCPU_PAGES), { 0 }, 0 },
	};

	expect_only_their_sizes(examples, ARRAY_SIZE(examples));
	expect_verdict((struct example){ "the next kind", RBP_RECORD_NATIVE + 1, .size = examples->size }, false);
}

TEST(its_counts_pass_up_to_their_limits)
{
	const size_t tick = RBP_NATIVE_BYTES(RBP_TICK_PAGES), offcpu = RBP_NATIVE_BYTES(RBP_OFFCPU_PAGES);
	const struct example limits[] = {
		{ "a tick's stack", RBP_RECORD_NATIVE, tick, FIELD(rbp_native_record, stack_bytes),
		  RBP_RED_ZONE_BYTES + RBP_TICK_PAGES * RBP_PAGE_BYTES },
		{ "a wait's stack", RBP_RECORD_NATIVE, offcpu, FIELD(rbp_native_record, stack_bytes),
		  RBP_RED_ZONE_BYTES + RBP_OFFCPU_PAGES * RBP_PAGE_BYTES },
		{ "kernel frames", RBP_RECORD_NATIVE, offcpu, FIELD(rbp_native_record, kernel_count),
		  RBP_KERNEL_FRAMES },
		{ "a stack's walker", RBP_RECORD_NATIVE, offcpu, FIELD(rbp_native_record, walker), WALKERS - 1 },
	};

	expect_at_their_limits(limits, ARRAY_SIZE(limits));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_passes_at_its_two_sizes_and_at_no_other),
		cmocka_unit_test(its_counts_pass_up_to_their_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
