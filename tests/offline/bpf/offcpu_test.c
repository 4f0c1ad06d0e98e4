/* Time off CPU: how each interval is timed, and which are walked. */
#include <math.h>
#include <sys/syscall.h>

#include "totals.h"

static struct kernel_task *start(void)
{
	start_recording();
	return start_ruby(RBP_RUBY(3, 4, 0));
}

TEST(an_interval_is_in_the_state_that_the_vm_shows_until_it_is_woken)
{
	static const uint32_t rubies[] = { RBP_RUBY(2, 7, 0), RBP_RUBY(3, 1, 0), RBP_RUBY(3, 2, 0), RBP_RUBY(4, 0, 0) };
	static const enum rbp_state states[] = { RBP_GVL_WAIT, RBP_LOCK, RBP_IO, RBP_SLEEP, RBP_WAIT, RBP_STOPPED };

	for (size_t i = 0; i < ARRAY_SIZE(rubies) * ARRAY_SIZE(states); i++) {
		enum rbp_state waits = states[i % ARRAY_SIZE(states)];
		__u64 expected[RBP_GROUPS] = { [RBP_RUNNING] = 3 * MS, [RBP_RUNNABLE] = 2 * MS };

		start_recording();
		struct kernel_task *task = start_ruby(rubies[i / ARRAY_SIZE(states)]);

		kernel_advance(3 * MS);
		block(task, waits);
		kernel_advance(5 * MS);
		kernel_wake(task, NULL);
		kernel_advance(2 * MS);
		resume(task);
		expected[waits] = 5 * MS;
		expect_times("a wait", thread_of(task)->wall_ns, expected);

		const struct rbp_walk_record *walk = next_record(RBP_RECORD_OFFCPU_START);
		assert_int_equal(walk->header.tid, task->tid);
		assert_int_equal(walk->offcpu.state, waits);
		assert_int_equal(walk->frame_count, 1);
		assert_int_equal(rbp_record_frames(walk)->iseq, address_of(&ruby_of(task)->vm->iseqs[0]));

		const struct rbp_offcpu_record *end = next_record(RBP_RECORD_OFFCPU_END);
		assert_int_equal(end->offcpu.start_ns, KERNEL_BOOT_NS + 3 * MS);
		assert_int_equal(end->offcpu.woken_ns, KERNEL_BOOT_NS + 8 * MS);
		assert_int_equal(end->header.time_ns, KERNEL_BOOT_NS + 10 * MS);
		assert_true(end->offcpu.flags & RBP_OFFCPU_WALKED);
	}
}

TEST(the_kernel_and_the_system_call_can_overrule_the_vm)
{
	static const struct {
		const char *title;
		enum kernel_state leaves;
		int call, second_argument;
		enum rbp_state state;
	} cases[] = {
		{ "a read", KERNEL_ASLEEP, SYS_read, 0, RBP_IO },
		{ "flock", KERNEL_ASLEEP, SYS_flock, 0, RBP_LOCK },
		{ "F_SETLKW", KERNEL_ASLEEP, SYS_fcntl, 7, RBP_LOCK },
		{ "a condition variable in C", KERNEL_ASLEEP, SYS_futex, 0, RBP_WAIT },
		{ "a preemption", KERNEL_RUNNABLE, SYS_read, 0, RBP_RUNNABLE },
		{ "SIGSTOP", KERNEL_STOPPED, SYS_read, 0, RBP_STOPPED },
		{ "cgroup v2's freezer", KERNEL_FROZEN_V2, SYS_read, 0, RBP_STOPPED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_task *task = start();
		__u64 expected[RBP_GROUPS] = { 0 };

		vm_set_state(ruby_of(task), RBP_IO);
		kernel_set_call(task, cases[i].call, 0x10000, cases[i].second_argument, 0);
		kernel_leave(task, cases[i].leaves);
		kernel_advance(MS);
		resume(task);
		expected[cases[i].state] = MS;
		expect_times(cases[i].title, thread_of(task)->wall_ns, expected);
	}
}

TEST(a_thread_without_a_vm_or_a_ruby_thread_still_has_its_time)
{
	struct kernel_task *helper = kernel_clone(start(), 0), *shell = kernel_spawn(0, "sh");

	helper->thread_pointer = 0;
	kernel_run(shell);
	follow(shell);
	kernel_run(helper);
	kernel_leave(helper, KERNEL_ASLEEP);
	kernel_leave(shell, KERNEL_ASLEEP);
	kernel_advance(MS);
	kernel_run(helper);
	kernel_run(shell);
	EXPECT_TIMES("a library's thread", thread_of(helper)->wall_ns, [RBP_UNKNOWN] = MS);
	EXPECT_TIMES("a shell", thread_of(shell)->wall_ns, [RBP_EARLY] = MS);
}

TEST(one_switch_ends_one_interval_and_starts_another)
{
	struct kernel_task *first = start(), *second = start_thread(first);

	block(second, RBP_RUNNABLE);
	kernel_advance(2 * MS);
	kernel_switch(first->cpu, KERNEL_RUNNABLE, second);
	kernel_advance(3 * MS);
	kernel_switch(second->cpu, KERNEL_RUNNABLE, first);
	EXPECT_TIMES("first", thread_of(first)->wall_ns, [RBP_RUNNING] = 2 * MS, [RBP_RUNNABLE] = 3 * MS);
	EXPECT_TIMES("second", thread_of(second)->wall_ns, [RBP_RUNNING] = 3 * MS, [RBP_RUNNABLE] = 2 * MS);
}

TEST(a_thread_that_is_woken_before_its_switch_only_waits_for_a_core)
{
	struct kernel_task *task = start();

	kernel_wake(task, NULL);
	kernel_advance(US);
	wait_for(task, RBP_IO, MS);
	wait_for(task, RBP_SLEEP, 2 * MS);
	EXPECT_TIMES("two spans",
		     thread_of(task)->wall_ns, [RBP_RUNNING] = US, [RBP_RUNNABLE] = MS, [RBP_SLEEP] = 2 * MS);
}

TEST(the_cpu_clock_tells_when_a_missed_switch_in_was)
{
	for (int ticks = 0; ticks <= 1; ticks++) {
		struct kernel_task *task = start();

		block(task, RBP_IO);
		kernel_advance(5 * MS);
		kernel.detached = true;
		resume(task);
		kernel.detached = false;
		kernel_advance(2 * MS);
		if (ticks) {
			kernel_tick(task);
			EXPECT_TIMES("at a tick", thread_of(task)->wall_ns, [RBP_IO] = 5 * MS);
		}
		block(task, RBP_SLEEP);
		EXPECT_TIMES("at a switch", thread_of(task)->wall_ns, [RBP_RUNNING] = 2 * MS, [RBP_IO] = 5 * MS);
	}
}

TEST(the_time_around_a_missed_switch_out_has_no_state)
{
	struct kernel_task *task = start();

	kernel_advance(2 * MS);
	kernel.detached = true;
	block(task, RBP_IO);
	kernel.detached = false;
	kernel_advance(5 * MS);
	resume(task);
	EXPECT_TIMES("both parts", thread_of(task)->wall_ns, [RBP_EARLY] = 7 * MS);
}

/* The programs count lengths in units of 1,024 ns, rounded up. */
#define UNIT_NS 1024ULL

static uint32_t scale_of_next(struct kernel_task *task, enum rbp_state state)
{
	block(task, state);
	uint32_t scale = thread_of(task)->offcpu.scale;

	resume(task);
	return scale;
}

TEST(the_chance_of_a_walk_follows_the_recent_lengths_at_the_same_site)
{
	static const struct {
		const char *title;
		enum rbp_state first, next;
		uint64_t units;
		bool deeper;
		uint32_t scale;
	} cases[] = {
		{ "a tenth of the interval", RBP_IO, RBP_IO, 1000, false, 10 },
		{ "longer than the interval", RBP_IO, RBP_IO, 15000, false, 1 },
		{ "very short", RBP_IO, RBP_IO, 1, false, 256 },
		{ "another state", RBP_IO, RBP_SLEEP, 1000, false, 1 },
		{ "another depth", RBP_IO, RBP_IO, 1000, true, 1 },
		{ "a preemption at another depth", RBP_RUNNABLE, RBP_RUNNABLE, 1000, true, 10 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_task *task = start();

		KERNEL_GLOBAL(__u64, walk_interval_ns) = 10000 * UNIT_NS;
		wait_for(task, cases[i].first, cases[i].units * UNIT_NS - 1);
		if (cases[i].deeper)
			vm_call(ruby_of(task), 1);
		uint32_t scale = scale_of_next(task, cases[i].next);

		EXPECT(scale == cases[i].scale, "%s: one in %u is walked", cases[i].title, scale);
	}
}

TEST(a_long_interval_counts_an_eighth_less_after_each_short_one)
{
	struct kernel_task *task = start();

	KERNEL_GLOBAL(__u64, walk_interval_ns) = 64 * 49 * 8 * UNIT_NS;
	wait_for(task, RBP_IO, 512 * UNIT_NS - 1);
	assert_int_equal(scale_of_next(task, RBP_IO), 49);
	assert_int_equal(scale_of_next(task, RBP_IO), 56);
	assert_int_equal(scale_of_next(task, RBP_IO), 64);
}

/* From now on, one of its waits for I/O in ten is walked. */
static struct kernel_task *start_at_scale_10(void)
{
	struct kernel_task *task = start();

	KERNEL_GLOBAL(__u64, walk_interval_ns) = 10 * MS + 10 * UNIT_NS;
	wait_for(task, RBP_IO, MS);
	skip_records();
	return task;
}

TEST(an_interval_that_stands_for_ten_is_walked_for_one_random_number_in_ten)
{
	struct kernel_task *task = start_at_scale_10();

	for (uint32_t value = 0; value < 30; value++) {
		kernel_force_random(value);
		wait_for(task, RBP_IO, MS);
	}
	for (int i = 0; i < 3; i++) {
		next_record(RBP_RECORD_OFFCPU_START);
		assert_int_equal(((const struct rbp_offcpu_record *)next_record(RBP_RECORD_OFFCPU_END))->offcpu.scale,
				 10);
	}
	expect_no_record();
	assert_int_equal(counters().unwalked_offcpu, 27);
	EXPECT_TIMES("all spans", thread_of(task)->wall_ns, [RBP_IO] = 31 * MS);
}

TEST(a_lost_record_leaves_the_weight_that_it_would_have_had)
{
	static const struct {
		const char *title;
		bool walked, loses_start, loses_end;
		uint64_t ns, lost_ns;
		size_t ends;
	} cases[] = {
		{ "short", true, false, false, MS, 0, 1 },
		{ "short, start lost", true, true, false, MS, 10 * MS, 0 },
		{ "short, end lost", true, false, true, MS, 10 * MS, 0 },
		{ "short and not walked", false, true, true, LONG_OFFCPU_NS - 1, 0, 0 },
		{ "long and not walked", false, false, false, LONG_OFFCPU_NS, 0, 1 },
		{ "long, start lost", true, true, false, LONG_OFFCPU_NS, 10 * LONG_OFFCPU_NS, 1 },
		{ "long, end lost", true, false, true, LONG_OFFCPU_NS, LONG_OFFCPU_NS, 0 },
		{ "long and not walked, end lost", false, false, true, LONG_OFFCPU_NS, LONG_OFFCPU_NS, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_task *task = start_at_scale_10();

		kernel_force_random(!cases[i].walked);
		kernel_ring_fill(cases[i].loses_start ? 0 : KERNEL_RING_BYTES);
		block(task, RBP_IO);
		skip_records();
		kernel_advance(cases[i].ns);
		kernel_ring_fill(cases[i].loses_end ? 0 : KERNEL_RING_BYTES);
		resume(task);
		EXPECT_TIMES(cases[i].title, thread_of(task)->lost_ns, [RBP_IO] = cases[i].lost_ns);
		EXPECT_TIMES(cases[i].title, thread_of(task)->wall_ns, [RBP_IO] = MS + cases[i].ns);
		EXPECT(count_records(RBP_RECORD_OFFCPU_END) == cases[i].ends, "%s: its end", cases[i].title);
	}
}

/* An interval of length L with one chance in S adds L^2 (S - 1) to the variance of the estimate. */
TEST(walked_intervals_weigh_as_much_as_all_intervals_of_their_state)
{
	static const struct {
		enum rbp_state state;
		uint32_t usual_ns, rare_ns;
	} sites[] = { { RBP_IO, 200 * US, 200 * US }, { RBP_LOCK, 300 * US, 2 * MS }, { RBP_SLEEP, 4 * MS, 100 * US } };
	double weights[RBP_GROUPS] = { 0 }, variances[RBP_GROUPS] = { 0 };
	struct kernel_task *task = start();
	uint64_t seed = 7;

	KERNEL_GLOBAL(__u64, walk_interval_ns) = 5 * MS;
	for (int i = 0; i < 60000; i++) {
		typeof(&sites[0]) site = &sites[i % ARRAY_SIZE(sites)];
		double ns = random_below(&seed, random_below(&seed, 20) ? site->usual_ns : site->rare_ns);

		kernel_advance(100 * US);
		wait_for(task, site->state, ns);
		variances[site->state] += ns * ns * (thread_of(task)->offcpu.scale - 1);
		if (kernel_ring_next()) {
			const struct rbp_offcpu_record *end = next_record(RBP_RECORD_OFFCPU_END);

			weights[end->offcpu.state] +=
				(double)(end->header.time_ns - end->offcpu.start_ns) * end->offcpu.scale;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++) {
		enum rbp_state of = sites[i].state;
		double total = thread_of(task)->wall_ns[of], deviation = sqrt(variances[of]);

		EXPECT(deviation > 0 && deviation < total / 20, "state %d: chance alone gives %g of %g", of, deviation,
		       total);
		EXPECT(fabs(weights[of] - total) < 3 * deviation, "state %d weighs %g, not %g", of, weights[of], total);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interval_is_in_the_state_that_the_vm_shows_until_it_is_woken),
		cmocka_unit_test(the_kernel_and_the_system_call_can_overrule_the_vm),
		cmocka_unit_test(a_thread_without_a_vm_or_a_ruby_thread_still_has_its_time),
		cmocka_unit_test(one_switch_ends_one_interval_and_starts_another),
		cmocka_unit_test(a_thread_that_is_woken_before_its_switch_only_waits_for_a_core),
		cmocka_unit_test(the_cpu_clock_tells_when_a_missed_switch_in_was),
		cmocka_unit_test(the_time_around_a_missed_switch_out_has_no_state),
		cmocka_unit_test(the_chance_of_a_walk_follows_the_recent_lengths_at_the_same_site),
		cmocka_unit_test(a_long_interval_counts_an_eighth_less_after_each_short_one),
		cmocka_unit_test(an_interval_that_stands_for_ten_is_walked_for_one_random_number_in_ten),
		cmocka_unit_test(a_lost_record_leaves_the_weight_that_it_would_have_had),
		cmocka_unit_test(walked_intervals_weigh_as_much_as_all_intervals_of_their_state),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
