/* Following every Ruby of a host, and as little else as can be. */
#include "watcher.h"

#define MS RBP_MS
#define NO_PROBES_NOTE "With --no-probes, GVL wait on Ruby 3.3 and later is a lower bound.\n"

int __real_rbp_process_status(int pid, struct rbp_process_status *status);
int __wrap_rbp_process_status(int pid, struct rbp_process_status *status);
bool __wrap_rbp_process_is_gone(int pid);

/* A process's age and end are those of its task. */
int __wrap_rbp_process_status(int pid, struct rbp_process_status *status)
{
	int ret = __real_rbp_process_status(pid, status);

	status->age_ns = kernel.now_ns - kernel_find_task(pid)->start_ns;
	return ret;
}

bool __wrap_rbp_process_is_gone(int pid)
{
	return !kernel_find_task(pid);
}

static struct puppet *start_cat(void)
{
	struct puppet *cat = puppet_start("");

	puppet_exec_other(cat);
	kernel_leave(cat->main, KERNEL_ASLEEP);
	return cat;
}

/* The kernel sees it at the next tick that finds the task. */
static void map_code(struct kernel_task *task)
{
	task->process->code_pages++;
	host_wake(task);
	kernel_tick(task);
	kernel_leave(task, KERNEL_ASLEEP);
	host_pass(0);
}

/* It is only in the simulated kernel. Since it is not selected, /proc is never asked about it. */
static struct kernel_task *start_compiler(void)
{
	struct kernel_task *task = kernel_spawn(0, "java");

	task->process->user = EXCLUDED_USER;
	map_code(task);
	return task;
}

TEST(at_the_start_each_ruby_is_followed_and_each_program_that_may_yet_load_one)
{
	host_reset();
	struct puppet *ruby = puppet_start(""), *old = start_cat();

	kernel_advance(1 * MS);
	struct puppet *young = start_cat();

	kernel_advance(1999 * MS);
	watcher_start(0);
	assert_int_equal(watcher_rubies(), 1);
	assert_false(is_followed(old->main));
	assert_true(is_followed(young->main));
	host_run(ruby->main, 50 * MS);
	host_pass(5 * RBP_SECOND);
	assert_false(is_followed(young->main));
	const struct rbp_profile *profile = host_finish();

	assert_int_equal(watched(ruby->pid)->named_ns, 50 * MS);
	assert_int_equal(watched(ruby->pid)->wall_ns, 5050 * MS * (1 + ruby->timer_threads));
	assert_int_equal(watched(ruby->pid)->ends, 1);
	assert_int_equal(rbp_stat_number(profile, RBP_STAT_PROCESSES), 1);
	EXPECT_SUM(profile, 0, "wall");
	assert_string_equal(host_log(), ruby->version >= RBP_RUBY(3, 3, 0) ? NO_PROBES_NOTE : "");
}

TEST(a_ruby_that_starts_later_has_its_time_from_the_exec_whatever_its_name)
{
	static const struct {
		const char *file;
		uint64_t found_ns;
	} cases[] = { { "ruby3.1", HOST_TICK_NS / 8 }, { "bundle", 200 * MS } };

	host_reset();
	watcher_start(0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct puppet *ruby = puppet_start("");

		host_wake(ruby->main);
		kernel_exec(ruby->main, cases[i].file);
		host_pass(cases[i].found_ns - 1);
		assert_int_equal(watcher_rubies(), 0);
		host_pass(1);
		assert_int_equal(watcher_rubies(), 1);
		host_pass(RBP_SECOND - cases[i].found_ns);
		puppet_exit(ruby, 0);
		host_pass(2 * HOST_POLL_NS);
		assert_int_equal(watched(ruby->pid)->ends, 1);
		assert_int_equal(watched(ruby->pid)->cpu_ns, RBP_SECOND);
		assert_int_equal(watched(ruby->pid)->wall_ns, RBP_SECOND);
		assert_false(rbp_engine_is_over(host.engine));
	}
}

TEST(a_fork_is_tagged_after_its_parent_and_another_program_in_it_is_let_go)
{
	host_reset();
	struct puppet *parent = puppet_start("");

	watcher_start(0);
	struct puppet *child = puppet_fork(parent);

	host_run(child->main, 50 * MS);
	assert_ptr_equal(watched(child->pid)->parent, watched(parent->pid));
	puppet_exec_other(child);
	host_run(child->main, 50 * MS);
	assert_true(is_followed(child->main));
	host_pass(4 * RBP_SECOND);
	assert_false(is_followed(child->main));
	assert_true(is_followed(parent->main));
	assert_int_equal(watched(child->pid)->ends, 1);
	assert_int_equal(watched(child->pid)->cpu_ns, 50 * MS);
}

TEST(a_process_that_is_not_followed_is_found_within_a_second_of_loading_ruby)
{
	host_reset();
	watcher_start(0);
	struct puppet *ruby = puppet_start(""), *cat;

	kernel.detached = true;
	cat = start_cat();
	kernel.detached = false;
	host_pass(5 * RBP_SECOND);
	assert_int_equal(watcher_rubies(), 0);
	map_code(ruby->main);
	map_code(cat->main);
	host_pass(RBP_SECOND);
	assert_int_equal(watcher_rubies(), 1);
	assert_false(is_followed(cat->main));
	host_run(ruby->main, 50 * MS);
	host_finish();
	assert_int_equal(watched(ruby->pid)->named_ns, 50 * MS);
	assert_int_equal(watched(ruby->pid)->wall_ns, 50 * MS * (1 + ruby->timer_threads));
}

TEST(a_process_that_keeps_mapping_code_gets_a_look_every_ten_seconds)
{
	host_reset();
	watcher_start(0);
	struct kernel_task *busy = start_compiler(), *quiet = start_compiler(), *gone = start_compiler();

	kernel_exit(gone);
	for (int second = 0; second < 30; second++) {
		host_pass(RBP_SECOND);
		assert_int_equal(watched(busy->tid)->asks, 1 + second / 10);
		map_code(busy);
	}
	assert_int_equal(watched(quiet->tid)->asks, 1);
	assert_int_equal(watched(gone->tid)->asks, 0);
}

TEST(up_to_1024_processes_that_map_code_wait_their_turn_for_four_looks_a_second)
{
	static int pids[1030];

	host_reset();
	watcher_start(0);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		pids[i] = start_compiler()->tid;
		/* A tenth of a second later rbperf has read all the records. */
		if (i == 3)
			host_pass(HOST_POLL_NS);
	}
	host_pass(RBP_SECOND);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		assert_int_equal(watched(pids[i])->asks, i < 4);
	host_pass(260 * RBP_SECOND);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		assert_int_equal(watched(pids[i])->asks, i < 1024);
}

TEST(a_ruby_that_is_no_longer_wanted_is_let_go_and_the_last_one_takes_its_file_along)
{
	host_reset();
	struct puppet *first = puppet_start(""), *second = puppet_start("");

	watcher_start(0);
	watched(first->pid)->unwanted = true;
	host_cut();
	host_pass(RBP_SECOND + HOST_POLL_NS);
	assert_false(is_followed(first->main));
	assert_int_equal(watched(first->pid)->ends, 1);
	host_run(first->main, 50 * MS);
	host_run(second->main, 50 * MS);
	host_cut();
	assert_int_equal(watched(first->pid)->cpu_ns, 0);
	assert_int_equal(watched(second->pid)->named_ns, 50 * MS);
	assert_int_equal(host.binaries.list.count, 1);

	puppet_exit(second, 0);
	host_pass(2 * HOST_POLL_NS);
	host_cut();
	assert_int_equal(host.binaries.list.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(at_the_start_each_ruby_is_followed_and_each_program_that_may_yet_load_one),
		cmocka_unit_test(a_ruby_that_starts_later_has_its_time_from_the_exec_whatever_its_name),
		cmocka_unit_test(a_fork_is_tagged_after_its_parent_and_another_program_in_it_is_let_go),
		cmocka_unit_test(a_process_that_is_not_followed_is_found_within_a_second_of_loading_ruby),
		cmocka_unit_test(a_process_that_keeps_mapping_code_gets_a_look_every_ten_seconds),
		cmocka_unit_test(up_to_1024_processes_that_map_code_wait_their_turn_for_four_looks_a_second),
		cmocka_unit_test(a_ruby_that_is_no_longer_wanted_is_let_go_and_the_last_one_takes_its_file_along),
	};

	return cmocka_run_group_tests_name("discovery", tests, NULL, host_teardown);
}
