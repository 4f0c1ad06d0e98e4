/* Which threads are followed, from the first listing, a fork or an exec until they end. */
#include "totals.h"

#define RUBY RBP_RUBY(3, 4, 0)

static struct kernel_task *start(void)
{
	start_recording();
	return start_ruby(RUBY);
}

static bool has_vm(uint64_t target)
{
	return kernel_map_lookup(kernel_map("vms"), &target);
}

static const struct rbp_thread *next_end(const struct kernel_task *task, uint32_t flags, bool wakes)
{
	const struct kernel_record *record = next_in_ring(RBP_RECORD_THREAD_END);
	const struct rbp_thread_record *end = record->data;

	assert_int_equal(end->header.tid, task->tid);
	assert_int_equal(end->thread.flags, RBP_THREAD_ENDED | flags);
	assert_int_equal(record->wakes, wakes);
	return &end->thread;
}

TEST(a_listing_adopts_the_threads_of_a_process_and_of_its_descendants)
{
	for (int children = 0; children <= 1; children++) {
		start_recording();
		struct kernel_task *parent = kernel_spawn(0, "sh"), *wanted = kernel_fork(parent, 0);
		struct kernel_task *thread = kernel_clone(wanted, 0), *ending = kernel_clone(wanted, 0);
		struct kernel_task *grandchild = kernel_fork(kernel_fork(thread, 0), 0);
		struct kernel_task *rbperf = kernel_fork(wanted, 0), *under_rbperf = kernel_fork(rbperf, 0);

		KERNEL_GLOBAL(bool, follow_children) = children;
		KERNEL_GLOBAL(__u32, own_pid) = rbperf->tid;
		kernel_begin_exit(ending, 0);
		follow(wanted);
		assert_int_equal(rbp_target_pid(target_of(wanted)), wanted->tid);
		assert_int_equal(target_of(thread), target_of(wanted));
		assert_int_equal(thread_of(grandchild) != NULL, children);
		assert_false(thread_of(parent) || thread_of(ending) || thread_of(rbperf) || thread_of(under_rbperf));
		assert_int_equal(thread_of(kernel_fork(wanted, 0)) != NULL, children);
	}
}

TEST(an_adopted_thread_starts_in_the_state_that_the_kernel_shows)
{
	static const struct {
		const char *title;
		bool on_cpu;
		enum kernel_state state;
		enum rbp_state group;
	} cases[] = {
		{ "running", true, KERNEL_RUNNABLE, RBP_RUNNING },
		{ "runnable", false, KERNEL_RUNNABLE, RBP_RUNNABLE },
		{ "asleep", false, KERNEL_ASLEEP, RBP_EARLY },
		{ "stopped", false, KERNEL_STOPPED, RBP_STOPPED },
		{ "frozen by cgroup v2", false, KERNEL_FROZEN_V2, RBP_STOPPED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__u64 expected[RBP_GROUPS] = { 0 };

		start_recording();
		struct kernel_task *task = kernel_spawn(0, "sh");

		kernel_run(task);
		kernel_advance(7 * MS);
		if (!cases[i].on_cpu)
			kernel_leave(task, cases[i].state);
		follow(task);
		kernel_advance(MS);
		/* A second listing changes nothing. */
		follow(task);
		kernel_exit(task);
		const struct rbp_thread *last = next_end(task, RBP_THREAD_LAST, true);

		expected[cases[i].group] = MS;
		expect_times(cases[i].title, last->wall_ns, expected);
		assert_int_equal(last->cpu_ns - last->cpu_base_ns, expected[RBP_RUNNING]);
	}
}

TEST(a_new_thread_waits_for_a_core_and_ends_at_its_last_switch_with_its_last_name)
{
	struct kernel_task *leader = start(), *task = kernel_clone(leader, 0);

	assert_int_equal(target_of(task), target_of(leader));
	kernel_advance(50 * US);
	kernel_run(task);
	kernel_advance(300 * US);
	strcpy(task->comm, "worker");
	task->cpu_lag_ns = task->cpu_ns;
	kernel_begin_exit(task, 0);
	expect_no_record();
	kernel_advance(20 * US);
	kernel_exit(task);

	const struct rbp_thread *last = next_end(task, 0, false);
	EXPECT_TIMES("a brief thread", last->wall_ns, [RBP_RUNNABLE] = 50 * US, [RBP_RUNNING] = 320 * US);
	assert_int_equal(last->cpu_ns, 320 * US);
	assert_string_equal(last->comm, "worker");
	assert_null(thread_of(task));
	assert_true(has_vm(target_of(leader)));
}

TEST(the_last_thread_has_what_its_cpu_clock_lags_by_up_to_a_jiffy)
{
	static const struct {
		uint64_t lag_ns, cpu_ns;
	} cases[] = { { 0, 5 * MS }, { 700 * US, 5 * MS }, { 3 * MS, 2 * MS + KERNEL_JIFFY_NS } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_task *task = start();

		kernel_advance(5 * MS);
		task->cpu_lag_ns = cases[i].lag_ns;
		kernel_begin_exit(task, 0);
		assert_int_equal(next_end(task, RBP_THREAD_LAST, true)->cpu_ns, cases[i].cpu_ns);
	}
}

TEST(when_a_process_exits_each_thread_ends_at_once_and_the_last_takes_the_vm_along)
{
	struct kernel_task *leader = start(), *other = start_thread(leader);
	uint64_t target = target_of(leader);

	kernel_exit_group(other, 127 << 8);
	next_end(other, 0, false);
	next_end(leader, RBP_THREAD_LAST | RBP_THREAD_EXEC_FAILED, true);
	expect_no_record();
	assert_false(has_vm(target));
	assert_int_equal(kernel_map("threads")->count, 0);
	assert_memory_equal(&KERNEL_GLOBAL(struct rbp_shares, shares), &(struct rbp_shares){ 0 },
			    sizeof(struct rbp_shares));
}

TEST(a_new_thread_at_the_address_of_one_whose_end_was_missed_starts_afresh)
{
	struct kernel_task *leader = start(), *task = start_thread(leader);

	wait_for(task, RBP_IO, MS);
	kernel.detached = true;
	kernel_exit(task);
	kernel.detached = false;
	kernel_reuse(task);
	task = start_thread(leader);
	assert_int_equal(thread_of(task)->tid, task->tid);
	assert_int_equal(sum_of_times(thread_of(task)->wall_ns), 0);
	assert_int_equal(KERNEL_GLOBAL(struct rbp_shares, shares).threads, 2);
}

TEST(only_a_fork_that_goes_on_as_ruby_gets_the_vm_and_wakes_user_space)
{
	static const struct {
		struct kernel_task *(*fork)(struct kernel_task *parent, int pid);
		uint32_t vm_flags;
		bool is_announced, is_ruby;
	} cases[] = { { kernel_fork, 0, true, true },
		      { kernel_fork, RBP_VM_SPAWNING, true, false },
		      { kernel_vfork, 0, false, false } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_task *parent = start();
		struct vm *vm = ruby_of(parent)->vm;

		vm->settings.flags |= cases[i].vm_flags;
		recognise(parent, vm);
		vm_collect(vm, false);
		vm_collect(vm, true);
		struct kernel_task *child = cases[i].fork(parent, 0);

		assert_int_equal(target_of(child), rbp_target_id(child->tid, kernel.now_ns));
		assert_int_equal(has_vm(target_of(child)), cases[i].is_ruby);
		if (cases[i].is_announced) {
			const struct kernel_record *record = next_in_ring(RBP_RECORD_TARGET);
			const struct rbp_target_record *target = record->data;

			assert_int_equal(target->header.target, target_of(child));
			assert_int_equal(target->parent, target_of(parent));
			assert_int_equal(target->family, thread_of(parent)->family);
			assert_int_equal(target->gc.count, cases[i].is_ruby ? 2 : 0);
			assert_int_equal(target->is_ruby, cases[i].is_ruby);
			assert_int_equal(record->wakes, cases[i].is_ruby);
		}
		kernel_exit(child);
		next_end(child, RBP_THREAD_LAST, cases[i].is_ruby);
	}
}

TEST(an_exec_ends_one_target_and_starts_another_on_the_same_cpu_clock)
{
	static const struct {
		const char *file;
		bool is_ruby;
	} cases[] = { { "ruby3.4", true }, { "rubx", false }, { "sh", false } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kernel_task *task = kernel_fork(start(), 0);
		uint64_t old = target_of(task);

		kernel_run(task);
		kernel_advance(3 * MS);
		skip_records();
		task->cpu_lag_ns = MS;
		kernel_exec(task, cases[i].file);
		assert_int_equal(next_end(task, RBP_THREAD_LAST | RBP_THREAD_EXECS, true)->cpu_ns, 2 * MS);
		assert_false(has_vm(old));

		const struct kernel_record *record = next_in_ring(RBP_RECORD_TARGET);
		const struct rbp_target_record *target = record->data;
		assert_int_equal(target->header.target, rbp_target_id(task->tid, kernel.now_ns));
		assert_int_equal(target->parent, 0);
		assert_int_equal(target->is_ruby, cases[i].is_ruby);
		assert_int_equal(record->wakes, cases[i].is_ruby);
		assert_int_equal(target_of(task), target->header.target);
		assert_int_equal(thread_of(task)->cpu_base_ns, 2 * MS);
	}
}

TEST(a_thread_that_execs_goes_on_under_the_pid)
{
	struct kernel_task *leader = start(), *task = start_thread(leader);

	kernel_exec(task, "sh");
	assert_int_equal(kernel_map("threads")->count, 1);
	assert_int_equal(thread_of(task)->tid, leader->tid);
	assert_int_equal(rbp_target_pid(target_of(task)), leader->tid);
}

TEST(a_stranger_is_followed_from_its_exec_only_on_a_whole_host_and_in_the_namespace)
{
	for (int i = 0; i < 4; i++) {
		bool whole_host = i & 1, hidden = i & 2;

		start_recording();
		struct kernel_task *task = kernel_spawn(0, "sh");

		KERNEL_GLOBAL(bool, discover) = whole_host;
		task->process->hidden = hidden;
		kernel_exec(task, "ruby");
		assert_int_equal(thread_of(task) != NULL, whole_host && !hidden);
		assert_int_equal(count_records(RBP_RECORD_TARGET), whole_host && !hidden);
	}
}

TEST(a_process_that_is_disowned_and_followed_again_is_a_new_target)
{
	struct kernel_task *task = start(), *kept = start_ruby(RUBY);
	uint64_t old = target_of(task);

	start_thread(task);
	kernel_map_update(kernel_map("unwanted"), &old, &(bool){ true }, 0);
	list_tasks(RBP_LIST_DISOWN, NULL);
	assert_int_equal(kernel_map("threads")->count, 1);
	assert_non_null(thread_of(kept));
	kernel_tick(task);
	expect_no_record();

	KERNEL_GLOBAL(__u64, adoptions)++;
	follow(task);
	assert_int_not_equal(target_of(task), old);
}

TEST(a_report_has_the_latest_of_each_living_thread_and_changes_none)
{
	struct kernel_task *runner = start(), *woken = start_thread(runner);
	size_t size;

	kernel_begin_exit(start_thread(runner), 0);
	block(woken, RBP_IO);
	kernel_advance(2 * MS);
	kernel_wake(woken, NULL);
	kernel_advance(MS);
	strcpy(runner->comm, "renamed");

	const struct rbp_thread *listed = list_tasks(RBP_LIST_TOTALS, &size);
	assert_int_equal(size, 2 * sizeof(*listed));
	assert_int_equal(listed[0].cpu_ns, 3 * MS);
	assert_string_equal(listed[0].comm, "renamed");
	assert_int_equal(listed[1].offcpu.woken_ns, KERNEL_BOOT_NS + 2 * MS);
	assert_int_equal(thread_of(runner)->cpu_ns, 0);
}

TEST(after_the_stop_one_listing_brings_the_totals_up_to_date_and_nothing_else_changes_them)
{
	struct kernel_task *task = start();

	KERNEL_GLOBAL(bool, discover) = true;
	kernel_advance(3 * MS);
	KERNEL_GLOBAL(bool, stopped) = true;
	kernel_list_tasks(NULL);
	struct rbp_thread totals = *thread_of(task);

	assert_int_equal(totals.cpu_ns, 3 * MS);
	kernel_tick(task);
	wait_for(task, RBP_IO, MS);
	kernel_exec(kernel_fork(task, 0), "ruby");
	kernel_exit(task);
	expect_no_record();
	assert_int_equal(kernel_map("threads")->count, 1);
	assert_memory_equal(thread_of(task), &totals, sizeof(totals));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_listing_adopts_the_threads_of_a_process_and_of_its_descendants),
		cmocka_unit_test(an_adopted_thread_starts_in_the_state_that_the_kernel_shows),
		cmocka_unit_test(a_new_thread_waits_for_a_core_and_ends_at_its_last_switch_with_its_last_name),
		cmocka_unit_test(the_last_thread_has_what_its_cpu_clock_lags_by_up_to_a_jiffy),
		cmocka_unit_test(when_a_process_exits_each_thread_ends_at_once_and_the_last_takes_the_vm_along),
		cmocka_unit_test(a_new_thread_at_the_address_of_one_whose_end_was_missed_starts_afresh),
		cmocka_unit_test(only_a_fork_that_goes_on_as_ruby_gets_the_vm_and_wakes_user_space),
		cmocka_unit_test(an_exec_ends_one_target_and_starts_another_on_the_same_cpu_clock),
		cmocka_unit_test(a_thread_that_execs_goes_on_under_the_pid),
		cmocka_unit_test(a_stranger_is_followed_from_its_exec_only_on_a_whole_host_and_in_the_namespace),
		cmocka_unit_test(a_process_that_is_disowned_and_followed_again_is_a_new_target),
		cmocka_unit_test(a_report_has_the_latest_of_each_living_thread_and_changes_none),
		cmocka_unit_test(after_the_stop_one_listing_brings_the_totals_up_to_date_and_nothing_else_changes_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
