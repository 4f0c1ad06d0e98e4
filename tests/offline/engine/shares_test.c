/*
 * Past a table's limit lies a reserve, which closes first to whoever has most (include/abi/shares.h). The large tables
 * are not filled here: most of their places count as taken by processes that have gone.
 */
#include "abi/shares.h"

#include <sys/resource.h>

#include "account/account.h"
#include "three_rubies.h"

#define MAX_ENDPOINTS 4096

static rlim_t open_files;
static struct rbp_accounting *accounting;
static uint32_t serial;

int __real_getrlimit(int resource, struct rlimit *limit);
int __wrap_getrlimit(int resource, struct rlimit *limit);
struct rbp_account *__real_rbp_account_new(struct rbp_accounting *shared, int pid, const struct rbp_gc *gc);
struct rbp_account *__wrap_rbp_account_new(struct rbp_accounting *shared, int pid, const struct rbp_gc *gc);

int __wrap_getrlimit(int resource, struct rlimit *limit)
{
	int ret = __real_getrlimit(resource, limit);

	if (resource == RLIMIT_NOFILE)
		limit->rlim_cur = open_files;
	return ret;
}

struct rbp_account *__wrap_rbp_account_new(struct rbp_accounting *shared, int pid, const struct rbp_gc *gc)
{
	return __real_rbp_account_new(accounting = shared, pid, gc);
}

static void reset(void)
{
	open_files = 1 << 20;
	serial = 0;
	host_reset();
	host.options.probes = false;
}

/* Gives each tick a new span and endpoint. */
static void vary(const struct kernel_record *record)
{
	struct rbp_walk_record *walk = record->data;

	if (walk->header.kind == RBP_RECORD_TICK) {
		struct rbp_context_walk *context = &walk->context;

		context->span_id = context->root_span_id = ++serial;
		context->resource_length = sprintf((char *)context->resource, "Shop#action_%u", serial);
		memcpy(&context->root_kind, "web", 4);
	}
	host_on_record(record);
}

/* One after the other, so that each comes to a table that is closed to those before it. */
static const struct rbp_profile *tick_each_40_times(void)
{
	tick(master, 40);
	tick(worker, 40);
	tick(single, 40);
	return host_cut();
}

static int rows_with_ticks(const struct rbp_profile *profile, const struct puppet *ruby)
{
	int rows = 0;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		rows += sample->values[RBP_VALUE_SAMPLES] &&
			rbp_label_find(profile, sample->key.labels, RBP_LABEL_PID)->number == ruby->pid;
	}
	return rows;
}

TEST(each_process_has_a_share_of_the_span_ids_in_each_period)
{
	reset();
	record_three(vary);
	for (int period = 0; period < 2; period++) {
		accounting->span_entries += closed_at_32(RBP_MAX_SPAN_ENTRIES);
		const struct rbp_profile *profile = tick_each_40_times();

		/* A span takes two places: one for its ids, and one for its row. */
		EXPECT_SUM(profile, 40 - 8, "samples", .pid = master->pid, .labels = { "span_id=" });
		EXPECT_SUM(profile, 40 - 8, "samples", .pid = worker->pid, .labels = { "span_id=" });
		EXPECT_SUM(profile, 40 - 16, "samples", .pid = single->pid, .labels = { "span_id=" });
		EXPECT_SUM(profile, 0, "samples", .labels = { "endpoint=" });
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_SPANS_LEFT_OUT), 120 - 32);
	}
	EXPECT_SUM(tick_each_40_times(), 0, "samples", .labels = { "span_id=" });
	assert_int_equal(host_logged("the room for span ids is full"), 1);
}

TEST(each_process_has_a_share_of_the_timeline_in_each_period)
{
	reset();
	host.options.timeline = true;
	host.options.context.trace_context = false;
	record_three(vary);
	for (int period = 0; period < 2; period++) {
		accounting->timeline_rows += closed_at_32(RBP_MAX_TIMELINE_ROWS);
		const struct rbp_profile *profile = tick_each_40_times();

		/* The rest of each one's ticks are one more row. */
		assert_int_equal(rows_with_ticks(profile, master), 15 + 1);
		assert_int_equal(rows_with_ticks(profile, worker), 15 + 1);
		assert_int_equal(rows_with_ticks(profile, single), 31 + 1);
		EXPECT_SUM(profile, 120, "samples");
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_FULL_TIMELINES), 1);
	}
	assert_int_equal(rows_with_ticks(tick_each_40_times(), master), 40);
	assert_int_equal(host_logged("the timeline is full"), 1);
}

TEST(a_process_with_no_end_of_endpoints_leaves_some_for_others_in_each_period)
{
	reset();
	record_three(vary);
	for (int period = 0; period < 2; period++) {
		tick(single, MAX_ENDPOINTS + 10);
		serial -= 20;
		tick(single, 10);
		serial += 10;
		tick(master, 300);
		const struct rbp_profile *profile = host_cut();

		/* Two processes of 256 each make 9 of 12 doublings, which leave them a quarter of the 1,024 in reserve.
		 */
		EXPECT_SUM(profile, 10, "samples", .pid = single->pid, .labels = { "endpoint=[other]" });
		EXPECT_SUM(profile, 300 - 256, "samples", .pid = master->pid, .labels = { "endpoint=[other]" });
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_OTHER_ENDPOINTS), 10 + 300 - 256);
	}
	assert_int_equal(host_logged("more than 4096 endpoints"), 1);
}

TEST(a_family_past_the_limit_of_processes_waits_while_another_program_gets_in)
{
	struct puppet *forks[5];

	reset();
	open_files = 16; /* for four processes, and one in reserve */
	master = puppet_start("");
	host_record(master);
	for (size_t i = 0; i < ARRAY_SIZE(forks); i++) {
		forks[i] = puppet_fork(master);
		host_run(forks[i]->main, 0);
	}
	host_run(forks[3]->main, 100 * MS);
	assert_int_equal(rbp_engine_status(host.engine).processes, 4);

	puppet_exec_ruby(forks[4], "");
	host_run(forks[4]->main, 0);
	assert_int_equal(rbp_engine_status(host.engine).processes, 5);
	const struct rbp_profile *first = host_cut();

	assert_int_equal(rbp_stat_number(first, RBP_STAT_WAITING_PROCESSES), 2);
	assert_int_equal(rbp_stat_number(first, RBP_STAT_REFUSED_PROCESSES), 2);
	assert_int_equal(host_logged("more than 4 Ruby processes"), 1);

	puppet_exit(forks[0], 0);
	host_pass(RBP_SECOND);
	assert_int_equal(rbp_engine_status(host.engine).processes, 4);
	puppet_exit(forks[1], 0);
	host_pass(RBP_SECOND);
	host_run(forks[3]->main, 50 * MS);
	const struct rbp_profile *second = host_finish();

	assert_int_equal(rbp_stat_number(second, RBP_STAT_WAITING_PROCESSES), 0);
	EXPECT_SUM(second, 150 * MS, "cpu", .pid = forks[3]->pid);
	EXPECT_SUM(second, 100 * MS, "cpu", .pid = forks[3]->pid, .leaf = "[unsampled]");
}

TEST(a_thread_without_room_is_counted_in_each_period_that_it_lives_in)
{
	reset();
	single = puppet_start("");
	host_record(single);
	KERNEL_GLOBAL(struct rbp_shares, shares).threads += RBP_WITH_RESERVE(RBP_MAX_THREADS);
	struct kernel_task *brief = kernel_clone(single->main, 0);

	kernel_clone(single->main, 0);
	kernel_exit(brief);
	assert_string_equal(query_process(host_cut(), single->pid, "threads_without_room"), "2");
	assert_string_equal(query_process(host_cut(), single->pid, "threads_without_room"), "1");
	assert_string_equal(query_process(host_finish(), single->pid, "threads_without_room"), "1");
}

TEST(a_ruby_that_the_kernel_had_no_room_to_hear_of_is_walked_from_the_next_poll_with_room)
{
	reset();
	master = puppet_start("");
	host_record(master);
	struct kernel_map *vms = kernel_map("vms");

	for (uint64_t target = 1; !kernel_map_update(vms, &target, &(struct rbp_vm){ 0 }, 0);)
		target++;
	worker = puppet_fork(master);
	host_wake(worker->main);
	host_pass(150 * MS);
	kernel_map_delete(vms, &(uint64_t){ 1 });
	host_pass(100 * MS);
	EXPECT_SUM(host_finish(), 5, "samples", .pid = worker->pid, .under = "Puppet.serve");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_process_has_a_share_of_the_span_ids_in_each_period),
		cmocka_unit_test(each_process_has_a_share_of_the_timeline_in_each_period),
		cmocka_unit_test(a_process_with_no_end_of_endpoints_leaves_some_for_others_in_each_period),
		cmocka_unit_test(a_family_past_the_limit_of_processes_waits_while_another_program_gets_in),
		cmocka_unit_test(a_thread_without_room_is_counted_in_each_period_that_it_lives_in),
		cmocka_unit_test(a_ruby_that_the_kernel_had_no_room_to_hear_of_is_walked_from_the_next_poll_with_room),
	};

	return cmocka_run_group_tests_name("shares", tests, NULL, host_teardown);
}
