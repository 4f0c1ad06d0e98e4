/* Selection follows a process's changes of user, cgroup and title, in both directions. */
#include "watcher.h"

#define MS RBP_MS
#define TITLES "TITLES = ['public', '" EXCLUDED_TITLE "'].map { |title| title.ljust(4096, 0.chr) }"

static const uint32_t kinds[] = { RBP_BY_USER, RBP_BY_CGROUP, RBP_BY_COMMAND };
static int reads;

bool __wrap_rbp_process_is_gone(int pid);

/* Some forks here are only in the simulated kernel. They are never selected, so /proc is not asked about them. */
bool __wrap_rbp_process_is_gone(int pid)
{
	return !kernel_find_task(pid);
}

static void count_read(uint64_t address, size_t size)
{
	(void)address, (void)size;
	reads++;
}

static void set_excluded(struct puppet *ruby, uint32_t kind, bool excluded)
{
	struct kernel_process *process = ruby->main->process;

	if (kind == RBP_BY_USER) {
		process->user = excluded ? EXCLUDED_USER : 0;
	} else if (kind == RBP_BY_CGROUP) {
		kernel_move(ruby->main, excluded ? EXCLUDED_CGROUP : 0);
	} else {
		process->command = puppet_number(ruby, "[TITLES[%d]].pack('p').unpack1('Q')", excluded);
		process->command_bytes = sizeof(EXCLUDED_TITLE);
	}
}

/* One Ruby, which is there before the engine. */
static struct puppet *start(uint32_t kind, bool excluded, const char *code)
{
	host_reset();
	struct puppet *ruby = puppet_start(code);

	set_excluded(ruby, kind, excluded);
	reads = 0;
	host.on_read = count_read;
	watcher_start(kind);
	return ruby;
}

TEST(nothing_is_read_of_a_process_until_it_is_selected_and_then_it_is_found_at_once)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct puppet *ruby = start(kinds[i], true, TITLES);

		host_run(ruby->main, 340 * MS);
		assert_false(is_followed(ruby->main));
		assert_int_equal(reads, 0);
		set_excluded(ruby, kinds[i], false);
		host_wake(ruby->main);
		kernel_tick(ruby->main);
		host_pass(0);
		assert_int_equal(watcher_rubies(), 1);
		host_run(ruby->main, 50 * MS);
		host_finish();
		assert_int_equal(watched(ruby->pid)->named_ns, 50 * MS);
		assert_int_equal(watched(ruby->pid)->tags, 1);
	}
}

TEST(a_process_gives_nothing_from_the_moment_that_it_is_excluded_though_it_ends_before_rbperf_looks)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct puppet *ruby = start(kinds[i], false, TITLES);

		host_run(ruby->main, 30 * MS);
		host.stalled = true;
		set_excluded(ruby, kinds[i], true);
		host_run(ruby->main, 50 * MS);
		puppet_exit(ruby, 0);
		host.stalled = false;
		host_finish();
		assert_int_equal(watched(ruby->pid)->cpu_ns, 30 * MS);
		assert_int_equal(watched(ruby->pid)->wall_ns, 30 * MS);
		assert_int_equal(watched(ruby->pid)->ends, 1);
	}
}

TEST(a_sleeper_is_left_out_and_taken_in_as_it_is_moved_and_its_time_counts_once)
{
	struct puppet *ruby = start(RBP_BY_CGROUP, false, "thread('worker') { sleep }");

	host_pass(250 * MS);
	kernel_move(ruby->main, EXCLUDED_CGROUP + 1);
	host_pass(0);
	assert_int_equal(watcher_rubies(), 1);
	for (int round = 1; round <= 2; round++) {
		set_excluded(ruby, RBP_BY_CGROUP, true);
		kernel_advance(100 * MS);
		/* Long enough for the kernel to let go of it only in the second round. */
		host_pass(round == 1 ? 150 * MS : 2 * RBP_SECOND);
		assert_int_equal(is_followed(ruby->main), round == 1);
		assert_int_equal(watched(ruby->pid)->ends, round);
		assert_int_equal(watched(ruby->pid)->wall_ns, 250 * MS * round * (2 + ruby->timer_threads));
		set_excluded(ruby, RBP_BY_CGROUP, false);
		host_pass(250 * MS);
		assert_int_equal(watcher_rubies(), 1);
	}
}

TEST(a_fork_from_before_rbperf_heard_of_the_exclusion_is_left_out_too)
{
	struct puppet *ruby = start(RBP_BY_CGROUP, false, "");

	set_excluded(ruby, RBP_BY_CGROUP, true);
	struct puppet *child = puppet_fork(ruby);

	assert_int_equal(kernel_map("vms")->count, 2);
	host_pass(0);
	assert_int_equal(kernel_map("vms")->count, 0);
	host_run(child->main, 50 * MS);
	host_finish();
	assert_int_equal(watched(child->pid)->tags, 0);
}

TEST(a_move_that_the_ring_buffer_had_no_room_for_is_noticed_at_the_next_poll)
{
	struct puppet *ruby = start(RBP_BY_CGROUP, false, "");

	kernel_ring_fill(0);
	set_excluded(ruby, RBP_BY_CGROUP, true);
	host_pass(HOST_POLL_NS);
	assert_int_equal(watched(ruby->pid)->ends, 1);
	assert_int_equal(watched(ruby->pid)->wall_ns, HOST_POLL_NS * (1 + ruby->timer_threads));
}

TEST(a_thread_that_could_not_report_its_change_is_judged_before_its_stack_is_read)
{
	struct puppet *ruby = start(RBP_BY_USER, false, "");

	host_wake(ruby->main);
	host_pass(30 * MS);
	kernel_ring_fill(0);
	set_excluded(ruby, RBP_BY_USER, true);
	kernel_leave(ruby->main, KERNEL_ASLEEP);
	host_pass(HOST_POLL_NS);
	assert_int_equal(watched(ruby->pid)->ends, 1);
	/* A thread that sleeps throughout counts until the poll, where rbperf learns of the change. */
	assert_int_equal(watched(ruby->pid)->wall_ns, 30 * MS + HOST_POLL_NS * ruby->timer_threads);
}

TEST(a_worker_that_comes_to_be_selected_is_found_though_its_master_is_not_and_it_only_sleeps)
{
	host_reset();
	watcher_start(RBP_BY_USER);
	struct puppet *master = puppet_start("");

	set_excluded(master, RBP_BY_USER, true);
	host_wake(master->main);
	kernel_exec(master->main, "ruby");
	host_run(master->main, 50 * MS);
	for (uint32_t round = 1; round <= 2; round++) {
		/* The kernel tells of a fork in one way while it follows the master, and in another after that. */
		assert_int_equal(is_followed(master->main), round == 1);
		struct puppet *worker = puppet_fork(master);

		host_run(worker->main, 0);
		host_pass(HOST_POLL_NS);
		set_excluded(worker, RBP_BY_USER, false);
		host_pass(2 * HOST_POLL_NS);
		assert_int_equal(watcher_rubies(), round);
		host_pass(2 * RBP_SECOND);
		assert_int_equal(watched(worker->pid)->tags, 1);
	}
	assert_int_equal(watched(master->pid)->tags, 0);
}

TEST(a_ruby_that_is_not_selected_is_judged_ever_more_rarely_down_to_every_two_seconds)
{
	/* Each wait is as long as all before it. The first ends at a poll. */
	static const uint64_t looks_ms[] = { 100, 200, 400, 800, 1600, 3200, 5200, 7200 };
	struct puppet *ruby = start(RBP_BY_CGROUP, false, "");
	uint64_t start_ns = kernel.now_ns;

	set_excluded(ruby, RBP_BY_CGROUP, true);
	host_pass(0);
	watched(ruby->pid)->asks = 0;
	for (size_t i = 0; i < ARRAY_SIZE(looks_ms); i++) {
		host_pass(start_ns + looks_ms[i] * MS - 1 - kernel.now_ns);
		assert_int_equal(watched(ruby->pid)->asks, i);
		host_pass(1);
		assert_int_equal(watched(ruby->pid)->asks, i + 1);
	}
	puppet_exit(ruby, 0);
	host_pass(10 * RBP_SECOND);
	assert_int_equal(watched(ruby->pid)->asks, ARRAY_SIZE(looks_ms));
}

TEST(a_poll_judges_32_processes_and_the_next_goes_on_from_there)
{
	struct puppet *master = start(RBP_BY_USER, true, "");
	int pids[64];

	host_pass(HOST_POLL_NS);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		pids[i] = kernel_fork(master->main, 0)->tid;
	host_pass(HOST_POLL_NS);
	for (size_t sweeps = 1; sweeps <= 2; sweeps++) {
		host_pass(HOST_POLL_NS);
		for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
			assert_int_equal(watched(pids[i])->asks, i < 32 * sweeps);
	}
}

TEST(the_watcher_hears_of_each_fork_and_of_the_command_line_at_an_exec)
{
	struct puppet *ruby = start(RBP_BY_COMMAND, false, TITLES), *child = puppet_fork(ruby);

	host_wake(child->main);
	host_pass(0);
	assert_int_equal(watched(child->pid)->beginnings, 1);
	assert_int_equal(watched(child->pid)->forked_by, ruby->pid);

	host.stalled = true;
	kernel_exec(child->main, "ruby");
	set_excluded(child, RBP_BY_COMMAND, true);
	host.stalled = false;
	host_pass(2 * RBP_SECOND);
	assert_int_equal(watched(child->pid)->forked_by, 0);
	assert_string_equal(watched(child->pid)->command, "public");

	assert_false(is_followed(child->main));
	int grandchild = kernel_fork(child->main, 0)->tid;

	host_pass(HOST_POLL_NS);
	assert_int_equal(watched(grandchild)->forked_by, child->pid);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_read_of_a_process_until_it_is_selected_and_then_it_is_found_at_once),
		cmocka_unit_test(
			a_process_gives_nothing_from_the_moment_that_it_is_excluded_though_it_ends_before_rbperf_looks),
		cmocka_unit_test(a_sleeper_is_left_out_and_taken_in_as_it_is_moved_and_its_time_counts_once),
		cmocka_unit_test(a_fork_from_before_rbperf_heard_of_the_exclusion_is_left_out_too),
		cmocka_unit_test(a_move_that_the_ring_buffer_had_no_room_for_is_noticed_at_the_next_poll),
		cmocka_unit_test(a_thread_that_could_not_report_its_change_is_judged_before_its_stack_is_read),
		cmocka_unit_test(
			a_worker_that_comes_to_be_selected_is_found_though_its_master_is_not_and_it_only_sleeps),
		cmocka_unit_test(a_ruby_that_is_not_selected_is_judged_ever_more_rarely_down_to_every_two_seconds),
		cmocka_unit_test(a_poll_judges_32_processes_and_the_next_goes_on_from_there),
		cmocka_unit_test(the_watcher_hears_of_each_fork_and_of_the_command_line_at_an_exec),
	};

	return cmocka_run_group_tests_name("selection", tests, NULL, host_teardown);
}
