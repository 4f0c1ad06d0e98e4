/* Threads that switch too often for each switch to be timed. See "Storms" in docs/waits.md. */
#include "totals.h"

#define RUN_NS (4 * US)
#define WAIT_NS (6 * US)
#define CALM_SWITCHES 1024 /* at any rate, so many are not yet a storm */

static struct kernel_task *task;

static void switch_quickly(int times)
{
	for (int i = 0; i < times; i++) {
		kernel_advance(RUN_NS);
		wait_for(task, RBP_IO, WAIT_NS);
	}
}

/* Switches at this interval until an interval is, or is not, a storm's. Returns which one that was, or 0. */
static int switches_until(bool storm, uint64_t interval_ns, int most)
{
	for (int i = 1; i <= most; i++) {
		kernel_advance(interval_ns);
		wait_for(task, RBP_IO, 0);
		skip_records();
		if ((thread_of(task)->offcpu.group == RBP_STORM) == storm)
			return i;
	}
	return 0;
}

static void start(void)
{
	start_recording();
	task = start_ruby(RBP_RUBY(3, 4, 0));
}

/* The task's next interval is the first of a storm. */
static void start_before_storm(uint32_t scale)
{
	start();
	KERNEL_GLOBAL(__u32, storm_scale) = scale;
	assert_int_equal(switches_until(true, 0, CALM_SWITCHES), 0);
}

TEST(a_storm_takes_over_10000_switches_a_second_for_a_thousand_switches)
{
	start();
	assert_int_equal(switches_until(true, 100 * US, 3000), 0);
	start();
	assert_int_equal(switches_until(true, 100 * US - 1, 3000), CALM_SWITCHES + 1);
}

TEST(a_storm_ends_a_thousand_missing_switches_later_however_long_it_was)
{
	start_before_storm(1);
	assert_int_equal(switches_until(false, 0, 5000), 0);
	/* Each of these comes 100 switches late. */
	assert_int_equal(switches_until(false, 101 * 100 * US, 100), 11);
}

TEST(between_two_walks_the_cpu_clock_parts_running_from_waiting)
{
	start_before_storm(512);
	kernel_force_random(9);
	switch_quickly(10);
	const struct rbp_walk_record *walk = next_record(RBP_RECORD_OFFCPU_START);

	assert_int_equal(walk->offcpu.scale, 512);
	assert_int_equal(walk->offcpu.state, RBP_IO);
	next_record(RBP_RECORD_OFFCPU_END);
	expect_no_record();

	switch_quickly(1);
	assert_int_equal(count_records(RBP_RECORD_OFFCPU_START), 1);
	EXPECT_TIMES("11 switches", thread_of(task)->wall_ns, [RBP_RUNNING] = 11 * RUN_NS, [RBP_STORM] = 11 * WAIT_NS);
	/* The first of the nine opened the batch. */
	assert_int_equal(counters().storm_offcpu, 8);
}

TEST(over_all_random_numbers_a_walk_stands_for_as_many_intervals_as_it_says)
{
	start_before_storm(8);
	for (uint32_t value = 0; value < 30; value++)
		kernel_force_random(value);
	switch_quickly(30 * 8);
	assert_int_equal(count_records(RBP_RECORD_OFFCPU_START), 30);
	switch_quickly(1);
	assert_int_equal(count_records(RBP_RECORD_OFFCPU_START), 1);
}

TEST(the_totals_of_a_storm_are_at_most_two_jiffies_behind)
{
	start_before_storm(512);
	kernel_force_random(1000);
	for (int i = 0; i < 1000; i++) {
		switch_quickly(1);
		assert_in_range(kernel.now_ns - thread_of(task)->since_ns, 0, 2 * KERNEL_JIFFY_NS);
	}
	assert_int_equal(count_records(RBP_RECORD_OFFCPU_START), 1);
}

TEST(a_long_interval_in_a_storm_is_not_taken_for_quick_ones)
{
	static const struct {
		const char *title;
		enum rbp_state state, group;
		uint64_t with_it_ns; /* the two quick ones that were passed over */
		int next_storm;
	} cases[] = {
		{ "a sleep", RBP_SLEEP, RBP_EARLY, 2 * WAIT_NS, 8 * CALM_SWITCHES + 1 },
		{ "a preemption", RBP_RUNNABLE, RBP_RUNNABLE, 2 * WAIT_NS, CALM_SWITCHES + 1 },
		{ "a stop", RBP_STOPPED, RBP_STOPPED, 0, CALM_SWITCHES + 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__u64 expected[RBP_GROUPS] = {
			[RBP_RUNNING] = 3 * RUN_NS, [RBP_STORM] = 3 * WAIT_NS - cases[i].with_it_ns
		};

		start_before_storm(512);
		kernel_force_random(100);
		switch_quickly(3);
		skip_records();
		wait_for(task, cases[i].state, 500 * MS);
		assert_int_equal(count_records(RBP_RECORD_OFFCPU_END), 1);
		block(task, RBP_RUNNABLE);
		expected[cases[i].group] = 500 * MS + cases[i].with_it_ns;
		expect_times(cases[i].title, thread_of(task)->wall_ns, expected);
		resume(task);
		assert_int_equal(1 + switches_until(true, 0, 10000), cases[i].next_storm);
	}
}

/* With the storm's first interval next: sleeps unseen after so many quick ones. */
static void sleep_after(int switches, uint64_t ns)
{
	for (int i = 0; i <= switches / 1000; i++)
		kernel_force_random(999);
	switch_quickly(switches);
	wait_for(task, RBP_SLEEP, ns);
	assert_int_equal(thread_of(task)->offcpu.group, RBP_EARLY);
}

TEST(a_long_interval_that_is_under_a_tenth_of_a_storm_does_not_end_it_and_halves_what_the_next_takes)
{
	start_before_storm(512);
	sleep_after(3, 500 * MS);
	assert_int_equal(switches_until(true, 0, 8 * CALM_SWITCHES), 0);
	sleep_after(5500, 3 * MS);
	assert_int_equal(switches_until(true, 0, 1), 1);
	wait_for(task, RBP_STOPPED, 1000 * MS);
	assert_int_equal(switches_until(true, 0, 10000), 4 * CALM_SWITCHES + 1);
}

TEST(a_poll_can_tell_whether_a_thread_in_a_batch_is_on_a_cpu)
{
	start_before_storm(512);
	kernel_force_random(100);
	switch_quickly(3);
	assert_true(thread_of(task)->offcpu.flags & RBP_OFFCPU_BATCH);
	assert_true(thread_of(task)->on_cpu);
	block(task, RBP_IO);
	assert_false(thread_of(task)->on_cpu);
}

TEST(the_gvl_waits_of_a_storm_are_not_in_the_histogram)
{
	start_before_storm(1);
	wait_for(task, RBP_GVL_WAIT, WAIT_NS);
	assert_int_equal(((const struct rbp_walk_record *)next_record(RBP_RECORD_OFFCPU_START))->offcpu.state,
			 RBP_GVL_WAIT);
	assert_memory_equal(thread_of(task)->gvl_waits, (__u32[RBP_WAIT_BUCKETS]){ 0 },
			    sizeof(__u32[RBP_WAIT_BUCKETS]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_storm_takes_over_10000_switches_a_second_for_a_thousand_switches),
		cmocka_unit_test(a_storm_ends_a_thousand_missing_switches_later_however_long_it_was),
		cmocka_unit_test(between_two_walks_the_cpu_clock_parts_running_from_waiting),
		cmocka_unit_test(over_all_random_numbers_a_walk_stands_for_as_many_intervals_as_it_says),
		cmocka_unit_test(the_totals_of_a_storm_are_at_most_two_jiffies_behind),
		cmocka_unit_test(a_long_interval_in_a_storm_is_not_taken_for_quick_ones),
		cmocka_unit_test(
			a_long_interval_that_is_under_a_tenth_of_a_storm_does_not_end_it_and_halves_what_the_next_takes),
		cmocka_unit_test(a_poll_can_tell_whether_a_thread_in_a_batch_is_on_a_cpu),
		cmocka_unit_test(the_gvl_waits_of_a_storm_are_not_in_the_histogram),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
