/* The freezer of cgroup v1, which freezes and thaws a sleeping thread with no switch. */
#include "totals.h"

static struct kernel_task *runner, *sleeper;

/* As user space does while a freeze lasts. Returns whether it still does. */
static bool look_at_freezer(void)
{
	KERNEL_GLOBAL(bool, freezing) = false;
	list_tasks(RBP_LIST_FREEZER, NULL);
	return KERNEL_GLOBAL(bool, freezing);
}

/* The sleeper has waited for 2 ms when the process is frozen, and for 3 ms when user space looks. */
static void freeze(enum kernel_state runner_state, enum kernel_state sleeper_state)
{
	start_recording();
	runner = start_ruby(RBP_RUBY(3, 4, 0));
	sleeper = start_thread(runner);
	block(sleeper, RBP_IO);
	kernel_advance(2 * MS);
	assert_false(KERNEL_GLOBAL(bool, freezing));
	skip_records();

	runner->process->in_freezer = true;
	sleeper->state = sleeper_state;
	kernel_leave(runner, runner_state);
	assert_true(KERNEL_GLOBAL(bool, freezing));
	kernel_advance(MS);
	assert_true(look_at_freezer());
}

static void thaw(void)
{
	runner->process->in_freezer = false;
	sleeper->state = KERNEL_ASLEEP;
	kernel_wake(runner, NULL);
}

TEST(a_sleeper_is_stopped_from_the_first_look_after_the_freeze_to_the_first_after_the_thaw)
{
	/* Before Linux 6.1 a sleeper has no mark of its own. */
	static const enum kernel_state kernels[][2] = { { KERNEL_FROZEN_V1, KERNEL_FROZEN_V1 },
							{ KERNEL_FROZEN_V1_OLD, KERNEL_ASLEEP } };

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		freeze(kernels[i][0], kernels[i][1]);
		kernel_advance(4 * MS);
		assert_true(look_at_freezer());
		kernel_advance(6 * MS);
		thaw();
		kernel_advance(MS);
		assert_false(look_at_freezer());
		kernel_advance(5 * MS);
		resume(runner);
		resume(sleeper);
		EXPECT_TIMES("the runner", thread_of(runner)->wall_ns, [RBP_RUNNING] = 2 * MS, [RBP_STOPPED] = 11 * MS,
			     [RBP_RUNNABLE] = 6 * MS);
		EXPECT_TIMES(
			"the sleeper",
			thread_of(sleeper)->wall_ns, [RBP_IO] = 3 * MS, [RBP_STOPPED] = 11 * MS, [RBP_EARLY] = 5 * MS);
	}
}

TEST(user_space_is_woken_by_a_freeze_and_by_a_thaw_but_not_after)
{
	freeze(KERNEL_FROZEN_V1, KERNEL_FROZEN_V1);
	thaw();
	skip_records();
	resume(runner);
	assert_true(next_in_ring(RBP_RECORD_OFFCPU_END)->wakes);

	/* With no frames, there is nothing else to wake it for. */
	vm_return(ruby_of(runner));
	kernel_tick(runner);
	assert_false(next_in_ring(RBP_RECORD_TICK)->wakes);
	kernel_leave(runner, KERNEL_FROZEN_V1);
	assert_true(next_in_ring(RBP_RECORD_OFFCPU_START)->wakes);
}

static bool blocks_again;

/* The listing is preempted just as it has sent the end of the sleeper's freeze. */
static void run_the_sleeper(const struct kernel_record *record)
{
	(void)record;
	kernel.on_record = NULL;
	kernel_advance(MS);
	resume(sleeper);
	kernel_advance(2 * MS);
	if (blocks_again)
		block(sleeper, RBP_SLEEP);
}

TEST(a_sleeper_that_runs_in_the_middle_of_its_thaw_has_its_time_once)
{
	for (int again = 0; again <= 1; again++) {
		freeze(KERNEL_FROZEN_V1, KERNEL_FROZEN_V1);
		kernel_advance(LONG_OFFCPU_NS);
		thaw();
		blocks_again = again;
		kernel.on_record = run_the_sleeper;
		look_at_freezer();
		if (!again)
			block(sleeper, RBP_SLEEP);
		kernel_advance(4 * MS);
		resume(sleeper);
		EXPECT_TIMES("the sleeper",
			     thread_of(sleeper)->wall_ns, [RBP_IO] = 3 * MS, [RBP_STOPPED] = LONG_OFFCPU_NS,
			     [RBP_EARLY] = MS, [RBP_RUNNING] = 2 * MS, [RBP_SLEEP] = 4 * MS);
	}
}

TEST(a_process_that_is_frozen_when_it_is_first_listed_is_looked_at)
{
	start_recording();
	sleeper = kernel_spawn(0, "ruby");
	sleeper->state = KERNEL_FROZEN_V1;
	sleeper->process->in_freezer = true;
	follow(sleeper);
	assert_true(KERNEL_GLOBAL(bool, freezing));
	kernel_advance(MS);
	assert_true(look_at_freezer());
	kernel_advance(5 * MS);
	kernel_run(sleeper);
	EXPECT_TIMES("the sleeper", thread_of(sleeper)->wall_ns, [RBP_EARLY] = MS, [RBP_STOPPED] = 5 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sleeper_is_stopped_from_the_first_look_after_the_freeze_to_the_first_after_the_thaw),
		cmocka_unit_test(user_space_is_woken_by_a_freeze_and_by_a_thaw_but_not_after),
		cmocka_unit_test(a_sleeper_that_runs_in_the_middle_of_its_thaw_has_its_time_once),
		cmocka_unit_test(a_process_that_is_frozen_when_it_is_first_listed_is_looked_at),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
