/* Ticks and switches become exact `cpu` and `wall`, whatever is lost. */
#include "offline/engine/worker.h"

TEST(a_thread_has_the_time_that_it_ran_and_slept)
{
	record_worker();
	host_run(worker, 50 * RBP_MS);
	host_pass(100 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 5, "samples", .under = "Object#first");
	EXPECT_SUM(profile, 50 * RBP_MS, "cpu", .under = "Object#first");
	EXPECT_SUM(profile, 100 * RBP_MS, "wall", .under = "Object#first", .state = "sleep");
	EXPECT_SUM(profile, 150 * RBP_MS, "wall", .thread = "main", .under = "Puppet.serve", .state = "io");
	assert_int_equal(profile->start_ns, HOST_EPOCH_NS);
	assert_int_equal(profile->duration_ns, 150 * RBP_MS);
	assert_int_equal(profile->period, HOST_TICK_NS);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_TICKS), 5);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_WALKED_SPANS), 1);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_FIRST_TICK_NS), HOST_TICK_NS);
	assert_string_equal(host_log(), "");
}

TEST(ticks_divide_the_cpu_clock_of_a_thread_that_still_runs)
{
	record_worker();
	host_wake(worker);
	host_pass(30 * RBP_MS);
	puppet_run(puppet, "$worker.wakeup");
	host_pass(14 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 33 * RBP_MS, "cpu", .under = "Object#first");
	EXPECT_SUM(profile, 11 * RBP_MS, "cpu", .under = "Object#second");
	EXPECT_SUM(profile, 44 * RBP_MS, "wall", .thread = "worker", .state = "running");
}

TEST(a_tick_is_stretched_at_most_fourfold)
{
	record_worker();
	host_wake(worker);
	host_pass(HOST_TICK_NS);
	host.no_ticks = true;
	host_pass(90 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 40 * RBP_MS, "cpu", .under = "Object#first");
	EXPECT_SUM(profile, 60 * RBP_MS, "cpu", .thread = "worker", .leaf = "[unsampled]");
}

TEST(time_off_cpu_is_split_by_state_on_one_stack)
{
	record_worker();
	host_run(worker, 0);
	host_pass(30 * RBP_MS);
	kernel_wake(worker, NULL);
	host_pass(5 * RBP_MS);
	kernel_run(worker);
	kernel_leave(worker, KERNEL_RUNNABLE);
	host_pass(7 * RBP_MS);
	kernel_run(worker);
	kernel_leave(worker, KERNEL_STOPPED);
	host_pass(200 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 30 * RBP_MS, "wall", .under = "Object#first", .state = "sleep");
	EXPECT_SUM(profile, 12 * RBP_MS, "wall", .under = "Object#first", .state = "runnable");
	EXPECT_SUM(profile, 200 * RBP_MS, "wall", .under = "Object#first", .state = "stopped");
	EXPECT_SUM(profile, 242 * RBP_MS, "wall", .thread = "worker");
	assert_int_equal(host_logged("no CPU samples"), 1);
}

TEST(a_sleeper_is_stopped_while_its_cgroup_v1_is_frozen)
{
	record_worker();
	host_wake(puppet->main);
	host_pass(HOST_POLL_NS);
	puppet->main->process->in_freezer = true;
	kernel_leave(puppet->main, KERNEL_FROZEN_V1);
	host_pass(3 * HOST_POLL_NS - 1);
	/* A thaw is no event either, and is seen at the next step. */
	puppet->main->process->in_freezer = false;
	host_pass(1 + HOST_POLL_NS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 3 * HOST_POLL_NS, "wall", .under = "Object#first", .state = "stopped");
	EXPECT_SUM(profile, 2 * HOST_POLL_NS, "wall", .under = "Object#first", .state = "sleep");
}

TEST(a_thread_that_starts_and_ends_has_its_own_lifetime_and_name)
{
	puppet = host_record_code("def first = sleep");
	host_pass(100 * RBP_MS);
	puppet_run(puppet, "eval('$unnamed = Thread.new { first }', nil, 'pool.rb', 7)");
	worker = puppet_thread(puppet, "pool.rb:7");
	host_run(worker, 20 * RBP_MS);
	host_pass(30 * RBP_MS);
	kernel_wake(worker, NULL);
	kernel_exit(worker);
	host_pass(100 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 20 * RBP_MS, "cpu", .thread = "pool.rb:7", .under = "Object#first");
	EXPECT_SUM(profile, 50 * RBP_MS, "wall", .thread = "pool.rb:7");
}

TEST(a_sample_has_the_name_that_its_thread_had_then)
{
	record_worker();
	host_run(worker, 10 * RBP_MS);
	puppet_run(puppet, "$worker.name = 'renamed'");
	host_run(worker, 20 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 10 * RBP_MS, "cpu", .thread = "worker");
	EXPECT_SUM(profile, 20 * RBP_MS, "cpu", .thread = "renamed");
}

/* Until rbperf next gets a CPU. */
static void lose_records(void)
{
	host.stalled = true;
	kernel_ring_fill(0);
}

TEST(the_time_of_lost_records_is_under_lost)
{
	record_worker();
	host_wake(worker);
	host_pass(30 * RBP_MS);
	lose_records();
	host_run(worker, 20 * RBP_MS);
	host_pass(15 * RBP_MS);
	host_wake(worker);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 30 * RBP_MS, "cpu", .under = "Object#first");
	EXPECT_SUM(profile, 20 * RBP_MS, "cpu", .thread = "worker", .leaf = "[lost]");
	EXPECT_SUM(profile, 2, "samples", .leaf = "[lost]");
	EXPECT_SUM(profile, 15 * RBP_MS, "wall", .leaf = "[lost]", .state = "unknown");
	EXPECT_SUM(profile, 65 * RBP_MS, "wall", .thread = "worker");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_LOST_RECORDS), 3);
	assert_int_equal(host_logged("lost 3 records because the ring buffer was full"), 1);
}

TEST(a_thread_whose_last_record_is_lost_keeps_its_totals)
{
	record_worker();
	host_wake(worker);
	host_pass(25 * RBP_MS);
	lose_records();
	kernel_exit(worker);
	host.stalled = false;
	host_pass(3 * HOST_POLL_NS);
	/* Its place in the kernel's table is given back. */
	assert_int_equal(kernel_map("threads")->count, puppet->main->process->live_threads);
	assert_int_equal(KERNEL_GLOBAL(struct rbp_shares, shares).threads, puppet->main->process->live_threads);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 25 * RBP_MS, "cpu", .under = "Object#first");
	EXPECT_SUM(profile, 25 * RBP_MS, "wall", .thread = "worker");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_LOST_RECORDS), 1);
}

static void spoil_kind(const struct kernel_record *record)
{
	((struct rbp_record *)record->data)->kind = UINT32_MAX;
	kernel.on_record = NULL;
}

TEST(a_malformed_record_is_counted_and_costs_no_time)
{
	record_worker();
	host_wake(worker);
	host_pass(20 * RBP_MS);
	kernel.on_record = spoil_kind;
	host_pass(10 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 2, "samples");
	EXPECT_SUM(profile, 30 * RBP_MS, "cpu", .under = "Object#first");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_MALFORMED_RECORDS), 1);
	assert_int_equal(host_logged("the kernel sent malformed ones"), 1);
}

static int64_t ticks_at(const struct rbp_profile *profile, uint64_t since_epoch_ns)
{
	RBP_CLEANUP(rbp_free) char *label = rbp_format("end_timestamp_ns=%llu", HOST_EPOCH_NS + since_epoch_ns);

	return SUM(profile, "samples", .labels = { label });
}

TEST(timestamps_follow_a_step_of_the_wall_clock_and_lengths_do_not)
{
	host.options.timeline = true;
	record_worker();
	host_run(worker, HOST_TICK_NS);
	host_pass(190 * RBP_MS);
	host.wall_offset_ns += 3600 * RBP_SECOND;
	host_run(worker, HOST_TICK_NS);
	host_pass(190 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	assert_int_equal(ticks_at(profile, 10 * RBP_MS), 1);
	assert_int_equal(ticks_at(profile, 3600 * RBP_SECOND + 210 * RBP_MS), 1);
	EXPECT_SUM(profile, 400 * RBP_MS, "wall", .thread = "worker");
	assert_int_equal(profile->start_ns, HOST_EPOCH_NS);
	assert_int_equal(profile->duration_ns, 400 * RBP_MS);
}

TEST(a_time_namespace_changes_no_time)
{
	host.namespace_ns = 86400 * RBP_SECOND;
	record_worker();
	host_run(worker, 20 * RBP_MS);
	host_pass(100 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 120 * RBP_MS, "wall", .under = "Object#first");
	assert_int_equal(profile->start_ns, HOST_EPOCH_NS);
	assert_int_equal(profile->duration_ns, 120 * RBP_MS);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_FIRST_TICK_NS), HOST_TICK_NS);
}

TEST(a_cpu_that_comes_back_online_ticks_within_two_seconds)
{
	record_worker();
	host.offline_cpus = 1;
	host_pass(HOST_POLL_NS);
	host.offline_cpus = 0;
	host_run(worker, 100 * RBP_MS);
	host_pass(1900 * RBP_MS);
	host_run(worker, 100 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 10, "samples");
	EXPECT_SUM(profile, 200 * RBP_MS, "cpu", .under = "Object#first");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_thread_has_the_time_that_it_ran_and_slept),
		HOST_TEST(ticks_divide_the_cpu_clock_of_a_thread_that_still_runs),
		HOST_TEST(a_tick_is_stretched_at_most_fourfold),
		HOST_TEST(time_off_cpu_is_split_by_state_on_one_stack),
		HOST_TEST(a_sleeper_is_stopped_while_its_cgroup_v1_is_frozen),
		HOST_TEST(a_thread_that_starts_and_ends_has_its_own_lifetime_and_name),
		HOST_TEST(a_sample_has_the_name_that_its_thread_had_then),
		HOST_TEST(the_time_of_lost_records_is_under_lost),
		HOST_TEST(a_thread_whose_last_record_is_lost_keeps_its_totals),
		HOST_TEST(a_malformed_record_is_counted_and_costs_no_time),
		HOST_TEST(timestamps_follow_a_step_of_the_wall_clock_and_lengths_do_not),
		HOST_TEST(a_time_namespace_changes_no_time),
		HOST_TEST(a_cpu_that_comes_back_online_ticks_within_two_seconds),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
