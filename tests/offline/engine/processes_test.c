/* Which processes a recording has: through forks, execs and exits, and when a Ruby cannot be read. */
#include "offline/host/host.h"
#include "ruby/attach/attach.h"
#include "ruby/vm/ruby.h"

#define METHODS "def parent = pause; def child = pause"

static bool vm_is_hidden;

/* As for a program that has yet to load libruby. */
WRAP(int, rbp_ruby_attach, int pid, struct rbp_binaries *binaries, struct rbp_ruby **out, struct rbp_error *err)
{
	return vm_is_hidden ? -ENOEXEC : __real_rbp_ruby_attach(pid, binaries, out, err);
}

/* The main thread runs in the method, and is then off CPU. */
static void run_in(struct puppet *puppet, const char *method, uint64_t ns)
{
	puppet_run(puppet, "%s", method);
	host_run(puppet->main, ns);
	host_pass(0);
	puppet_resume(puppet);
}

TEST(a_fork_has_its_own_time_from_its_first_moment)
{
	struct puppet *parent = host_record_code(METHODS);

	run_in(parent, "parent", 100 * RBP_MS);
	struct puppet *child = puppet_fork(parent);

	run_in(child, "child", 30 * RBP_MS);
	puppet_exit(child, 0);
	host_pass(370 * RBP_MS);
	assert_int_equal(rbp_engine_status(host.engine).processes, 1);
	assert_int_equal(kernel_map("vms")->count, 1);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 100 * RBP_MS, "cpu", .pid = parent->pid, .under = "Object#parent");
	EXPECT_SUM(profile, 30 * RBP_MS, "cpu", .pid = child->pid, .under = "Object#child");
	EXPECT_SUM(profile, 30 * RBP_MS, "wall", .pid = child->pid, .thread = "main");
	EXPECT_SUM(profile, 500 * RBP_MS, "wall", .pid = parent->pid, .thread = "main");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_PROCESSES), 2);
	assert_string_not_equal(query_process(profile, parent->pid, "instance"),
				query_process(profile, child->pid, "instance"));
}

TEST(a_fork_whose_announcement_is_lost_is_recognised_at_its_first_tick)
{
	struct puppet *parent = host_record_code(METHODS);

	kernel_ring_fill(0);
	struct puppet *child = puppet_fork(parent);

	assert_null(kernel_ring_next());
	run_in(child, "child", 30 * RBP_MS);

	EXPECT_SUM(host_finish(), 3, "samples", .pid = child->pid, .under = "Object#child");
}

TEST(children_that_exist_and_that_come_later_are_recorded_unless_the_options_say_no)
{
	for (int children = 0; children < 2; children++) {
		host_reset();
		host.options.children = children;
		struct puppet *parent = puppet_start(METHODS), *early = puppet_fork(parent);

		host_record(parent);
		run_in(early, "child", 10 * RBP_MS);
		run_in(puppet_fork(parent), "child", 20 * RBP_MS);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, children ? 30 * RBP_MS : 0, "cpu");
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_PROCESSES), children ? 3 : 1);
	}
}

TEST(one_pid_is_followed_through_an_exec_and_its_time_before_recognition_is_unsampled)
{
	host.options.launching = true;
	struct puppet *ruby = host_record_code(METHODS);

	run_in(ruby, "parent", 20 * RBP_MS);
	puppet_exec_ruby(ruby, "def later = pause; later");
	host.stalled = true;
	host_pass(10 * RBP_MS);
	host.stalled = false;
	host_pass(40 * RBP_MS);
	assert_false(rbp_engine_is_over(host.engine));
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 20 * RBP_MS, "cpu", .under = "Object#parent");
	EXPECT_SUM(profile, 10 * RBP_MS, "cpu", .leaf = "[unsampled]");
	EXPECT_SUM(profile, 40 * RBP_MS, "cpu", .under = "Object#later");
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_PROCESSES), 1);
	assert_string_equal(query_process(profile, ruby->pid, "launched"), "1");
}

TEST(what_a_program_did_before_it_was_recognised_is_caught_up_with)
{
	struct puppet *ruby = host_record_code("");

	host_pass(RBP_SECOND);
	puppet_exec_ruby(ruby, "def early = sleep; 3.times { GC.start }; thread('sleeper') { early }");
	host_pass(3 * HOST_POLL_NS);
	host_wake(puppet_thread(ruby, "sleeper"));
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 3 * HOST_POLL_NS, "wall", .under = "Object#early");
	EXPECT_SUM(profile, puppet_number(ruby, "GC.stat(:major_gc_count)"), "gc_count", .labels = { "gc_type=major" });
}

TEST(the_time_of_another_program_is_left_out)
{
	struct puppet *ruby = host_record_code(METHODS);

	run_in(ruby, "parent", 20 * RBP_MS);
	puppet_exec_other(ruby);
	host_pass(6 * RBP_SECOND);
	assert_false(rbp_engine_is_over(host.engine));
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 20 * RBP_MS, "wall", .thread = "main");
	EXPECT_SUM(profile, 20 * RBP_MS, "cpu");
	assert_string_equal(host_log(), "");
}

TEST(a_recording_is_over_when_its_processes_and_every_ruby_that_they_started_have_ended)
{
	struct puppet *parent = host_record_code(METHODS), *daemon = puppet_fork(parent), *other = puppet_fork(parent);

	host_pass(RBP_MS);
	puppet_exec_other(other);
	puppet_exit(parent, 0);
	/* By now the other program is known not to be Ruby. */
	host_pass(10 * RBP_SECOND);
	assert_false(rbp_engine_is_over(host.engine));
	puppet_exit(daemon, 0);
	host_pass(0);
	assert_true(rbp_engine_is_over(host.engine));
}

TEST(a_process_that_has_ended_before_the_start_is_not_waited_for)
{
	struct puppet *ruby = puppet_start("");

	puppet_exit(ruby, 0);
	host_record(ruby);
	assert_true(rbp_engine_is_over(host.engine));
	EXPECT_SUM(host_finish(), 0, "wall");
	assert_int_equal(host_logged("the profile is empty: no CRuby process ran"), 1);
}

TEST(a_fork_that_only_starts_a_program_is_no_ruby_process)
{
	enum {
		EXECS = -1
	};
	static const struct {
		const char *title, *code;
		uint64_t run_ns, blocked_ns;
		int exit_code;
		bool only_spawned;
	} forks[] = {
		{ "execs at once", "child", RBP_MS, 0, EXECS, true },
		{ "fails to exec", "child", RBP_MS, 0, 127, true },
		{ "exits", "child", RBP_MS, 0, 0, false },
		{ "has one tick in Ruby", "child", HOST_TICK_NS, 0, EXECS, true },
		{ "has two", "child", 2 * HOST_TICK_NS, 0, EXECS, false },
		{ "has many in system", "system('/usr/bin/head', '-c1', in: Puppet.gate, out: File::NULL)",
		  5 * HOST_TICK_NS, 0, EXECS, true },
		{ "is blocked for a moment", "child", 0, 90 * RBP_MS, EXECS, true },
		{ "is blocked for 100 ms", "child", 0, 100 * RBP_MS, EXECS, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forks); i++) {
		host_reset();
		struct puppet *child = puppet_fork(host_record_code(METHODS));

		run_in(child, forks[i].code, forks[i].run_ns);
		host_pass(forks[i].blocked_ns);
		if (forks[i].exit_code == EXECS)
			puppet_exec_other(child);
		puppet_exit(child, forks[i].exit_code == EXECS ? 0 : forks[i].exit_code);
		const struct rbp_profile *profile = host_finish();
		bool left_out = forks[i].only_spawned;

		EXPECT(rbp_stat_number(profile, RBP_STAT_SPAWNING_FORKS) == left_out, "a fork that %s", forks[i].title);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_PROCESSES), left_out ? 1 : 2);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_TICKS),
				 left_out ? 0 : forks[i].run_ns / HOST_TICK_NS);
		EXPECT_SUM(profile, left_out ? 0 : forks[i].run_ns + forks[i].blocked_ns, "wall", .pid = child->pid,
			   .thread = "main");
	}
}

/* Returns a fork's ticks in its first 50 ms, after so many that only start a program. */
static int64_t ticks_of_worker(struct puppet *parent, int spawns)
{
	for (int i = 0; i < spawns; i++) {
		struct puppet *child = puppet_fork(parent);

		host_pass(0);
		puppet_exit(child, 127);
		host_pass(HOST_POLL_NS);
	}
	struct puppet *worker = puppet_fork(parent);

	run_in(worker, "child", 50 * RBP_MS);
	host_pass(50 * RBP_MS);
	const struct rbp_profile *period = host_cut();

	EXPECT_SUM(period, 50 * RBP_MS, "cpu", .pid = worker->pid);
	return SUM(period, "samples", .pid = worker->pid);
}

TEST(after_four_such_forks_in_a_row_a_fork_is_looked_at_only_if_it_lasts)
{
	struct puppet *parent = host_record_code(METHODS);

	assert_int_equal(ticks_of_worker(parent, 3), 5);
	assert_int_equal(ticks_of_worker(parent, 3), 5);
	/* The first tick only tells that it lasts. */
	assert_int_equal(ticks_of_worker(parent, 4), 4);
	assert_int_equal(ticks_of_worker(parent, 0), 5);
}

TEST(a_ruby_that_ends_before_it_is_recognised_is_counted)
{
	struct puppet *ruby = puppet_start("");

	vm_is_hidden = true;
	host_record(ruby);
	host_pass(RBP_MS);
	vm_is_hidden = false;
	puppet_exec_ruby(ruby, "");
	puppet_exit(ruby, 0);
	const struct rbp_profile *profile = host_finish();

	assert_int_equal(rbp_stat_number(profile, RBP_STAT_BRIEF_PROGRAMS), 1);
	assert_int_equal(host_logged("ran Ruby too briefly to be read"), 1);
}

TEST(a_program_is_looked_at_again_when_it_has_loaded_more_code)
{
	struct puppet *ruby = puppet_start("def embedded = pause; embedded");

	vm_is_hidden = true;
	host_record(ruby);
	host_run(ruby->main, 10 * RBP_SECOND);
	vm_is_hidden = false;
	host_run(ruby->main, 10 * RBP_SECOND);
	assert_int_equal(rbp_engine_status(host.engine).processes, 0);
	ruby->main->process->code_pages++;
	host_run(ruby->main, 5 * HOST_TICK_NS);

	/* The first tick only tells of the code. */
	EXPECT_SUM(host_finish(), 4, "samples", .under = "Object#embedded");
}

/* Gives the engine the puppet's own layout, for the test to spoil. */
static struct rbp_layout *give_layout(const struct puppet *puppet)
{
	static struct rbp_layout layout;
	RBP_CLEANUP(rbp_binaries_free) struct rbp_binaries binaries = { 0 };
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;
	struct rbp_error err;

	EXPECT_OK(rbp_ruby_attach(puppet->pid, &binaries, &ruby, &err), err);
	layout = ruby->binary->layout;
	rbp_binaries_free(&host.binaries);
	host.binaries.given = &layout;
	return &layout;
}

TEST(a_ruby_is_refused_once_it_has_failed_its_check_for_longer_than_a_start_takes)
{
	static const struct {
		uint64_t ns;
		uint64_t refused, brief;
		size_t warned_meanwhile;
	} lives[] = { { 100 * RBP_MS, 0, 1, 0 }, { RBP_SECOND, 1, 0, 0 }, { 3 * RBP_SECOND, 1, 0, 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(lives); i++) {
		host_reset();
		struct puppet *ruby = puppet_start("");

		give_layout(ruby)->ec_cfp += 8;
		host_record(ruby);
		host_run(ruby->main, lives[i].ns);
		assert_int_equal(host_logged("it is left out"), lives[i].warned_meanwhile);
		const struct rbp_profile *profile = host_finish();

		EXPECT_SUM(profile, 0, "wall");
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_REFUSED_PROCESSES), lives[i].refused);
		assert_int_equal(rbp_stat_number(profile, RBP_STAT_BRIEF_PROGRAMS), lives[i].brief);
		assert_int_equal(host_logged("it is left out"), lives[i].refused);
		assert_int_equal(host_logged("the profile is empty: PID"), 1);
	}
}

TEST(of_several_refused_rubies_one_is_named_and_all_are_counted)
{
	struct puppet *ruby = puppet_start("");

	puppet_fork(ruby);
	give_layout(ruby)->ec_cfp += 8;
	host_record(ruby);
	host_pass(RBP_SECOND);

	assert_int_equal(rbp_stat_number(host_finish(), RBP_STAT_REFUSED_PROCESSES), 2);
	assert_int_equal(host_logged("it is left out"), 1);
	assert_int_equal(host_logged("2 Ruby processes in all were left out"), 1);
}

TEST(the_fork_of_another_program_is_not_looked_at)
{
	struct puppet *ruby = puppet_start("");

	vm_is_hidden = true;
	host_record(ruby);
	host_pass(10 * RBP_SECOND);
	vm_is_hidden = false;
	puppet_fork(ruby);
	host_pass(10 * RBP_SECOND);

	assert_int_equal(rbp_engine_status(host.engine).processes, 0);
}

TEST(without_the_gvl_waits_are_unknown_and_time_still_adds_up)
{
	struct puppet *ruby = puppet_start("");

	give_layout(ruby)->gvl_queue += 8;
	host_record(ruby);
	host_run(ruby->main, 20 * RBP_MS);
	host_pass(30 * RBP_MS);
	const struct rbp_profile *profile = host_finish();

	EXPECT_SUM(profile, 20 * RBP_MS, "cpu", .leaf = "IO#gets");
	EXPECT_SUM(profile, 30 * RBP_MS, "wall", .leaf = "IO#gets", .state = "unknown");
	assert_string_equal(query_process(profile, ruby->pid, "gvl_method"), "none");
	assert_int_equal(host_logged("is not where the layout says"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_fork_has_its_own_time_from_its_first_moment),
		HOST_TEST(a_fork_whose_announcement_is_lost_is_recognised_at_its_first_tick),
		HOST_TEST(children_that_exist_and_that_come_later_are_recorded_unless_the_options_say_no),
		HOST_TEST(one_pid_is_followed_through_an_exec_and_its_time_before_recognition_is_unsampled),
		HOST_TEST(what_a_program_did_before_it_was_recognised_is_caught_up_with),
		HOST_TEST(the_time_of_another_program_is_left_out),
		HOST_TEST(a_recording_is_over_when_its_processes_and_every_ruby_that_they_started_have_ended),
		HOST_TEST(a_process_that_has_ended_before_the_start_is_not_waited_for),
		HOST_TEST(a_fork_that_only_starts_a_program_is_no_ruby_process),
		HOST_TEST(after_four_such_forks_in_a_row_a_fork_is_looked_at_only_if_it_lasts),
		HOST_TEST(a_ruby_that_ends_before_it_is_recognised_is_counted),
		HOST_TEST(a_program_is_looked_at_again_when_it_has_loaded_more_code),
		HOST_TEST(a_ruby_is_refused_once_it_has_failed_its_check_for_longer_than_a_start_takes),
		HOST_TEST(of_several_refused_rubies_one_is_named_and_all_are_counted),
		HOST_TEST(the_fork_of_another_program_is_not_looked_at),
		HOST_TEST(without_the_gvl_waits_are_unknown_and_time_still_adds_up),
	};

	return cmocka_run_group_tests(tests, NULL, host_teardown);
}
