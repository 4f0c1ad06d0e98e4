/* The stacks that the kernel did not send, which a poll reads while their threads sleep. */
#include "cruby/layout.h"
#include "offline/engine/worker.h"

#define TLS_BYTES 4096

TEST(threads_asleep_since_before_the_start_have_their_stacks_and_states)
{
	static const struct {
		const char *thread, *code, *leaf, *state;
	} ways[] = {
		{ "sleep", "$sleeper = Thread.current; sleep", "Kernel#sleep", "sleep" },
		{ "join", "$sleeper.join(1e6)", "Thread#join", "wait" },
		{ "queue", "Queue.new.pop", "Thread::Queue#pop", "wait" },
		{ "mutex", "$mutex.lock", "Thread::Mutex#lock", "lock" },
		{ "pipe", "$reader.read", "IO#read", "io" },
	};

	puppet = puppet_start("$mutex = Mutex.new.lock; $reader, $writer = IO.pipe");
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		puppet_run(puppet, "thread('%s') { %s }", ways[i].thread, ways[i].code);
	host_record(puppet);
	host_pass(RBP_SECOND);
	const struct rbp_profile *profile = host_finish();

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		EXPECT_SUM(profile, RBP_SECOND, "wall", .thread = ways[i].thread, .leaf = ways[i].leaf,
			   .state = ways[i].state);
	/* Once is enough for each. */
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_SWEPT_SPANS), puppet->main->process->live_threads);
}

/* After an interval of no length at the same depth, the kernel walks few. This one is not among them. */
static void sleep_unwalked(void)
{
	host_run(worker, 0);
	kernel_force_random(1);
	host_run(worker, 0);
}

TEST(an_interval_that_was_not_walked_gets_its_stack_if_a_poll_finds_it_20_ms_old)
{
	/* Long after the start, which brings polls of its own. Each interval lasts until just after a poll. */
	const struct {
		uint64_t age_ns;
		const char *frame;
	} spans[] = { { 20 * RBP_MS, "Object#first" }, { 20 * RBP_MS - 1, "[unsampled]" } };

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		host_reset();
		record_worker();
		host_wake(worker);
		host_pass(RBP_SECOND - spans[i].age_ns);
		sleep_unwalked();
		host_pass(spans[i].age_ns + RBP_MS);
		host_wake(worker);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, RBP_SECOND + RBP_MS, "wall", .thread = "worker");
		assert_int_equal(SUM(profile, "wall", .thread = "worker", .under = spans[i].frame) -
					 SUM(profile, "cpu", .under = spans[i].frame),
				 spans[i].age_ns + RBP_MS);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_UNWALKED_SPANS), 1);
	}
}

TEST(an_interval_that_is_too_young_for_one_poll_is_found_by_the_next)
{
	record_worker();
	host_run(worker, RBP_SECOND - RBP_MS);
	sleep_unwalked();
	host_pass(2 * HOST_POLL_NS);
	host_wake(worker);

	EXPECT_SUM(host_finish(), 2 * HOST_POLL_NS, "wall", .under = "Object#first", .state = "sleep");
}

TEST(the_end_of_the_recording_polls_intervals_of_any_age)
{
	record_worker();
	host_run(worker, RBP_SECOND);
	sleep_unwalked();
	host_pass(RBP_MS);

	EXPECT_SUM(host_finish(), RBP_MS, "wall", .under = "Object#first", .state = "sleep");
}

TEST(a_poll_makes_up_for_the_lost_start_of_an_interval_and_nothing_counts_twice)
{
	record_worker();
	host_wake(worker);
	host_pass(RBP_SECOND);
	kernel_ring_fill(0);
	kernel_leave(worker, KERNEL_ASLEEP);
	host_pass(300 * RBP_MS);
	host_wake(worker);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 300 * RBP_MS, "wall", .under = "Object#first", .state = "sleep");
	EXPECT_SUM(profile, 1300 * RBP_MS, "wall", .thread = "worker");
}

static void (*race)(void);

/* A poll begins on a thread by reading its thread-local storage, which lies around its thread pointer. */
static void race_with_poll(uint64_t address, size_t size)
{
	(void)size;
	if (address + TLS_BYTES - worker->thread_pointer >= 2 * TLS_BYTES)
		return;
	host.on_read = NULL;
	kernel_advance(30 * RBP_MS);
	if (race)
		race();
}

/* The worker has been asleep for the first 30 ms of the recording when `event` happens, in the middle of its poll. */
static void record_with_race(const char *code, void (*event)(void))
{
	puppet = puppet_start(code);
	worker = puppet_thread(puppet, "worker");
	race = event;
	host.on_read = race_with_poll;
	host_record(puppet);
	assert_null(host.on_read);
}

static void move_on(void)
{
	host_wake(worker);
	puppet_run(puppet, "$worker.wakeup");
	kernel_leave(worker, KERNEL_ASLEEP);
}

TEST(the_stack_of_a_thread_that_ran_during_its_poll_is_dropped)
{
	record_with_race(WORKER, move_on);
	host_pass(200 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 30 * RBP_MS, "wall", .thread = "worker", .leaf = "[unsampled]", .state = "unknown");
	EXPECT_SUM(profile, 200 * RBP_MS, "wall", .under = "Object#second");
}

static void wake_worker(void)
{
	kernel_wake(worker, puppet->main);
}

TEST(a_sleeper_that_has_the_gvl_is_blamed_unless_it_was_only_just_handed_it)
{
	record_with_race("thread('worker') { pause }", NULL);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 30 * RBP_MS, "wall", .under = "Object#pause", .state = "io");
	EXPECT_SUM(profile, 30 * RBP_MS, "gvl_blame", .under = "Object#pause");

	host_reset();
	record_with_race("thread('worker') { pause }", wake_worker);
	profile = host_finish();
	EXPECT_SUM(profile, 30 * RBP_MS, "wall", .under = "Object#pause", .state = "unknown");
	EXPECT_SUM(profile, 30 * RBP_MS, "gvl_blame", .leaf = "[unsampled]");
}

TEST(a_parked_mn_thread_has_its_time_from_the_polls)
{
	puppet = puppet_start("def first = sleep");
	if (puppet->version < RBP_RUBY(3, 3, 0))
		skip();
	puppet_run(puppet, "Warning[:experimental] = false; $ractor = Ractor.new { first }");
	host_record(puppet);
	host_pass(RBP_SECOND);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, RBP_SECOND, "wall", .under = "Object#first", .state = "sleep");
	assert_string_equal(query_process(profile, puppet->pid, "mn_threads"), "1");
	assert_string_equal(query_process(profile, puppet->pid, "gvl_method"), "lower-bound");
	assert_int_equal(host_logged("has M:N threads"), 1);
}

TEST(the_vms_timer_thread_has_a_name_and_a_state_in_a_parent_and_its_fork)
{
	puppet = host_record_code("");
	if (puppet->version < RBP_RUBY(3, 3, 0))
		skip();
	host_pass(HOST_POLL_NS);
	struct puppet *child = puppet_fork(puppet);

	host_pass(RBP_SECOND);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, RBP_SECOND, "wall", .pid = child->pid, .thread = "(VM timer)", .state = "wait");
	EXPECT_SUM(profile, HOST_POLL_NS + RBP_SECOND, "wall", .pid = puppet->pid, .thread = "(VM timer)",
		   .state = "wait");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(threads_asleep_since_before_the_start_have_their_stacks_and_states),
		HOST_TEST(an_interval_that_was_not_walked_gets_its_stack_if_a_poll_finds_it_20_ms_old),
		HOST_TEST(an_interval_that_is_too_young_for_one_poll_is_found_by_the_next),
		HOST_TEST(the_end_of_the_recording_polls_intervals_of_any_age),
		HOST_TEST(a_poll_makes_up_for_the_lost_start_of_an_interval_and_nothing_counts_twice),
		HOST_TEST(the_stack_of_a_thread_that_ran_during_its_poll_is_dropped),
		HOST_TEST(a_sleeper_that_has_the_gvl_is_blamed_unless_it_was_only_just_handed_it),
		HOST_TEST(a_parked_mn_thread_has_its_time_from_the_polls),
		HOST_TEST(the_vms_timer_thread_has_a_name_and_a_state_in_a_parent_and_its_fork),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
