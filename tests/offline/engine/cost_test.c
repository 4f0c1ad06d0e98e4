/* The cost limit, rbperf's priority, and a kernel that refuses it. */
#include "offline/engine/worker.h"

#define LOWERED "lowered the rate from 100 to"

/* At the full rate, each tick's record then takes a tenth of the time: five times the limit. */
#define DEAR_RECORD_NS (HOST_TICK_NS / 10)

TEST(the_rate_falls_to_hold_the_limit_and_comes_back)
{
	record_worker();
	host_wake(worker);
	host.record_cost_ns = DEAR_RECORD_NS;
	/* This takes no more than the allowance of five seconds and its own. */
	host_pass(RBP_SECOND);
	assert_int_equal(host_tick_period(), HOST_TICK_NS);
	assert_string_equal(host_log(), "");

	host_pass(10 * RBP_SECOND);
	uint64_t before_ns = host.own_cpu_ns;

	host_pass(20 * RBP_SECOND);
	assert_in_range(host.own_cpu_ns - before_ns, 200 * RBP_MS, 400 * RBP_MS);
	uint32_t lowered_hz = rbp_engine_status(host.engine).frequency_hz;

	assert_in_range(lowered_hz, 10, 20);
	host.record_cost_ns = 0;
	host_pass(10 * RBP_SECOND);
	assert_int_equal(host_tick_period(), HOST_TICK_NS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, kernel.now_ns - KERNEL_BOOT_NS, "cpu", .under = "Object#first");
	assert_in_range(rbp_stat_number(profile, RBP_STAT_LOWEST_FREQUENCY_HZ), 1, lowered_hz);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_FINAL_FREQUENCY_HZ), 100);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_SELF_CPU_NS), host.own_cpu_ns);
	assert_int_equal(host_logged(LOWERED), 1);
}

/* Returns the time between ticks, which is at least four times that of the full rate. A new period begins. */
static uint64_t lower_the_rate(void)
{
	record_worker();
	host.record_cost_ns = DEAR_RECORD_NS;
	host_run(worker, 5 * RBP_SECOND);
	host.record_cost_ns = 0;
	host_cut();
	assert_true(host_tick_period() >= 4 * HOST_TICK_NS);
	return host_tick_period();
}

TEST(threads_are_summed_if_they_are_brief_at_the_lowered_rate)
{
	const uint64_t threads = 33, tick_ns = lower_the_rate();

	for (uint64_t i = 0; i < threads; i++) {
		struct kernel_task *thread = kernel_clone(worker, 0);

		kernel_run(thread);
		kernel_advance(3 * tick_ns);
		kernel_exit(thread);
	}
	const struct rbp_profile *profile = host_finish();

	assert_int_equal(rbp_stat_number(profile, RBP_STAT_SUMMED_THREADS), threads);
	EXPECT_SUM(profile, threads * 3 * tick_ns, "cpu", .labels = { "thread_id=" });
}

static void run_for_one_tick(void)
{
	host_wake(worker);
	kernel_advance(host_tick_period());
	kernel_tick(worker);
	kernel_leave(worker, KERNEL_ASLEEP);
}

TEST(a_tick_weighs_the_period_that_its_clock_had)
{
	uint64_t slow_ns = lower_the_rate();

	run_for_one_tick();
	host_pass(10 * RBP_SECOND);
	puppet_run(puppet, "$worker.wakeup");
	run_for_one_tick();
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, slow_ns, "cpu", .under = "Object#first");
	EXPECT_SUM(profile, HOST_TICK_NS, "cpu", .under = "Object#second");
}

/* rbperf takes so much of a core for something other than records. */
static void spend(double percent, uint64_t ns)
{
	for (uint64_t spent_ns = 0; spent_ns < ns; spent_ns += HOST_POLL_NS) {
		host.own_cpu_ns += (uint64_t)(percent * HOST_POLL_NS / 100);
		host_pass(HOST_POLL_NS);
	}
}

TEST(a_cost_that_is_not_the_ticks_slows_the_polls_to_one_a_second_and_warns)
{
	record_worker();
	assert_int_equal(rbp_engine_step(host.engine), HOST_POLL_NS);
	host_wake(worker);
	spend(50, 10 * RBP_SECOND);
	assert_true(rbp_engine_status(host.engine).cost_percent == 50);
	assert_int_equal(host_tick_period(), HOST_TICK_NS);
	kernel_advance(RBP_SECOND);
	assert_int_equal(rbp_engine_step(host.engine), RBP_SECOND);
	assert_int_equal(host_logged("lowered the rate at which waits are sampled"), 1);
	assert_int_equal(host_logged("cannot be held even at the lowest rate"), 1);
	assert_int_equal(host_logged(LOWERED), 0);
}

TEST(the_limit_is_a_share_of_the_targets_cpu_time_when_that_is_over_one_core)
{
	record_worker();
	host_wake(worker);
	host_wake(puppet->main);
	spend(3.9, 60 * RBP_SECOND);
	assert_string_equal(host_log(), "");
	kernel_leave(worker, KERNEL_ASLEEP);
	spend(3.9, 60 * RBP_SECOND);
	assert_int_equal(host_logged("lowered the rate at which waits are sampled"), 1);
}

static uint64_t reads;

static void count_read(uint64_t address, size_t size)
{
	(void)address, (void)size;
	reads++;
}

/* --alloc sends walks this fast, and their frames are collected unless rbperf keeps up. */
TEST(a_burst_of_walks_of_known_code_takes_fewer_reads_than_walks)
{
	const uint64_t walks = 1000;

	record_worker();
	host_wake(worker);
	host_pass(2 * HOST_TICK_NS);
	host.on_read = count_read;
	for (uint64_t i = 0; i < walks; i++) {
		kernel_advance(10 * RBP_US);
		kernel_tick(worker);
	}
	host_pass(HOST_POLL_NS);
	assert_in_range(reads, 1, walks);
	assert_true(rbp_stat_number(host_finish(), RBP_STAT_TICKS) > walks);
}

TEST(rbperf_runs_at_nice_minus_15_while_it_records_unless_the_user_chose_otherwise)
{
	for (int nice = 0; nice <= 5; nice += 5) {
		host_reset();
		host.nice = nice;
		record_worker();
		assert_int_equal(host.nice, nice ? nice : -15);
		host_finish();
		assert_int_equal(host.nice, nice);
	}
}

TEST(a_kernel_that_refuses_gives_its_cause_and_a_fix)
{
	static const struct {
		int load_error, clock_error;
		const char *cause, *fix;
	} refusals[] = {
		{ EPERM, 0, "the kernel does not permit it", "the host's root" },
		{ EINVAL, 0, "the kernel rejects them", "lockdown" },
		{ ENOMEM, 0, "Cannot allocate memory", "rbperf doctor" },
		{ 0, EACCES, "cannot start the sampling clock of CPU 0", "perf_event_paranoid" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		struct rbp_error err;

		host.load_error = refusals[i].load_error;
		host.clock_error = refusals[i].clock_error;
		assert_int_equal(rbp_engine_new(&host.options, &host.binaries, &host.engine, &err),
				 -(host.load_error + host.clock_error));
		EXPECT_CONTAINS(err.cause, refusals[i].cause);
		EXPECT_CONTAINS(err.fix, refusals[i].fix);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(the_rate_falls_to_hold_the_limit_and_comes_back),
		HOST_TEST(threads_are_summed_if_they_are_brief_at_the_lowered_rate),
		HOST_TEST(a_tick_weighs_the_period_that_its_clock_had),
		HOST_TEST(a_cost_that_is_not_the_ticks_slows_the_polls_to_one_a_second_and_warns),
		HOST_TEST(the_limit_is_a_share_of_the_targets_cpu_time_when_that_is_over_one_core),
		HOST_TEST(a_burst_of_walks_of_known_code_takes_fewer_reads_than_walks),
		HOST_TEST(rbperf_runs_at_nice_minus_15_while_it_records_unless_the_user_chose_otherwise),
		HOST_TEST(a_kernel_that_refuses_gives_its_cause_and_a_fix),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
