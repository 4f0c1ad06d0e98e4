/* On a whole host: how the programs tell of changes in what the agent selects processes by. */
#include "totals.h"

#define COMMAND "ruby\0app.rb"

static struct kernel_task *task;

/* Its environment follows it. */
static char *give_command(struct kernel_task *owner)
{
	char *text = memcpy(kernel_user_memory(2 * RBP_COMMAND_BYTES, 8), COMMAND, sizeof(COMMAND));

	owner->process->command = address_of(text);
	owner->process->command_bytes = sizeof(COMMAND);
	return text;
}

static void start(uint32_t by)
{
	start_recording();
	KERNEL_GLOBAL(bool, discover) = true;
	KERNEL_GLOBAL(__u32, selecting) = by;
	task = start_ruby(RBP_RUBY(3, 4, 0));
}

static const struct rbp_change_record *next_change(uint32_t flags, const char *command, size_t bytes)
{
	const struct kernel_record *record = next_in_ring(RBP_RECORD_CHANGE);
	const struct rbp_change_record *change = record->data;

	assert_int_equal(record->size, offsetof(struct rbp_change_record, command) + bytes);
	assert_int_equal(record->wakes, !(flags & RBP_CHANGE_EXEC));
	assert_int_equal(change->header.target, target_of(task));
	assert_int_equal(change->flags, flags);
	assert_int_equal(change->command_bytes, bytes);
	assert_memory_equal(change->command, command, bytes);
	return change;
}

static void expect_only_ticks(void)
{
	kernel_tick(task);
	assert_int_equal(count_records(RBP_RECORD_CHANGE), 0);
}

TEST(a_new_user_is_told_once_ahead_of_the_next_sample)
{
	start(RBP_BY_USER);
	expect_only_ticks();
	task->process->user = 33;
	kernel_tick(task);
	assert_int_equal(next_change(RBP_CHANGE_USER, "", 0)->user, 33);
	next_record(RBP_RECORD_TICK);
	expect_only_ticks();

	task->process->user = 34;
	block(task, RBP_IO);
	assert_int_equal(next_change(RBP_CHANGE_USER, "", 0)->user, 34);
	next_record(RBP_RECORD_OFFCPU_START);
}

TEST(what_no_rule_selects_by_is_not_told)
{
	start(RBP_BY_CGROUP);
	task->process->user = 33;
	give_command(task);
	expect_only_ticks();
	start(RBP_BY_USER);
	kernel_move(task, 7);
	expect_only_ticks();
}

TEST(a_title_is_read_as_proc_shows_it)
{
	static const char title[] = "puma: cluster worker 0";

	start(RBP_BY_COMMAND);
	char *text = give_command(task);

	kernel_tick(task);
	next_change(0, COMMAND, sizeof(COMMAND));
	expect_only_ticks();

	memcpy(text, title, sizeof(title));
	kernel_tick(task);
	next_change(0, title, strlen(title));
	expect_only_ticks();

	text[strlen(title) - 1] = '1';
	kernel_tick(task);
	next_change(0, text, strlen(title));
	skip_records();

	memset(text, 'x', task->process->command_bytes = 2 * RBP_COMMAND_BYTES);
	kernel_tick(task);
	next_change(0, text, RBP_COMMAND_BYTES);
	skip_records();

	/* As in the middle of an exec. */
	task->process->command = 0;
	expect_only_ticks();
}

static bool read_only_the_arguments(const struct kernel_task *reader, void *to, size_t size, uint64_t from)
{
	return from - reader->process->command + size <= reader->process->command_bytes &&
	       from >= reader->process->command && memcpy(to, (const void *)from, size);
}

TEST(a_command_line_that_cannot_be_read_is_told_as_such)
{
	for (int runs_on = 0; runs_on <= 1; runs_on++) {
		start(RBP_BY_COMMAND);
		memset(give_command(task), 'x', sizeof(COMMAND));
		if (runs_on)
			kernel.read_user = read_only_the_arguments;
		else
			task->process->command = 8;
		kernel_tick(task);
		next_change(RBP_CHANGE_UNREAD, "", 0);
		expect_only_ticks();
	}
}

TEST(no_sample_gets_ahead_of_a_change_that_found_no_room)
{
	start(RBP_BY_COMMAND);
	memset(give_command(task), 'x', task->process->command_bytes = RBP_COMMAND_BYTES);
	/* There is room for a walk, and the process has no share to keep to. */
	KERNEL_GLOBAL(__u64, wake_at_bytes) = KERNEL_RING_BYTES;
	kernel_ring_fill(RBP_COMMAND_BYTES);
	kernel_tick(task);
	wait_for(task, RBP_IO, MS);
	expect_no_record();
	EXPECT_TIMES("lost", thread_of(task)->lost_ns, [RBP_RUNNING] = TICK_NS, [RBP_EARLY] = MS);
	kernel_tick(task);
	next_record(RBP_RECORD_CHANGE);
}

TEST(a_fork_tells_what_its_parent_had_yet_to_even_if_it_only_exits)
{
	start(RBP_BY_USER);
	task->process->user = 33;
	kernel_exit(kernel_fork(task, 0));
	next_record(RBP_RECORD_TARGET);
	assert_int_equal(((const struct rbp_change_record *)next_record(RBP_RECORD_CHANGE))->user, 33);
	next_record(RBP_RECORD_THREAD_END);
}

TEST(the_exec_of_a_ruby_tells_its_command_line)
{
	start(RBP_BY_COMMAND);
	give_command(task);
	kernel_exec(task, "sh");
	assert_int_equal(count_records(RBP_RECORD_CHANGE), 0);
	kernel_exec(task, "ruby");
	next_record(RBP_RECORD_THREAD_END);
	next_record(RBP_RECORD_TARGET);
	next_change(RBP_CHANGE_EXEC, COMMAND, sizeof(COMMAND));

	/* And its title, before it is recognised. */
	kernel_tick(task);
	next_change(0, COMMAND, sizeof(COMMAND));
}

TEST(a_move_is_told_at_once_or_else_ahead_of_the_next_sample)
{
	start(RBP_BY_CGROUP);
	kernel_move(task, 7);
	next_change(RBP_CHANGE_MOVED, "", 0);
	expect_only_ticks();

	kernel_ring_fill(0);
	kernel_move(task, 8);
	skip_records();
	kernel_tick(task);
	next_change(RBP_CHANGE_MOVED, "", 0);
	expect_only_ticks();
}

static void expect_code_of(const struct kernel_task *stranger, bool wakes)
{
	const struct kernel_record *record = next_in_ring(RBP_RECORD_UNFOLLOWED_CHANGE);
	const struct rbp_record *header = record->data;

	assert_int_equal(header->tid, stranger->process->pid);
	assert_int_equal(header->target, 0);
	assert_int_equal(record->wakes, wakes);
	expect_no_record();
}

TEST(a_ruby_that_is_not_followed_tells_of_what_could_get_it_selected)
{
	start(RBP_BY_USER | RBP_BY_CGROUP | RBP_BY_COMMAND);
	struct kernel_task *ruby = kernel_clone(kernel_spawn(0, "ruby"), 0);
	char *text = give_command(ruby);

	for (int change = 0; change < 3; change++) {
		ruby->process->user += change == 1;
		text[0] += change == 2;
		kernel_tick(ruby);
		kernel_tick(ruby);
		expect_code_of(ruby, true);
	}
	kernel_move(ruby, 7);
	expect_code_of(ruby, true);

	int child = kernel_fork(ruby, 0)->tid;
	const struct rbp_fork_record *fork = next_record(RBP_RECORD_UNFOLLOWED_FORK);

	assert_int_equal(fork->header.tid, child);
	assert_int_equal(fork->parent_pid, ruby->process->pid);
	kernel_vfork(ruby, 0);
	expect_no_record();
}

TEST(any_other_program_tells_only_of_new_code_and_wakes_nobody)
{
	start(RBP_BY_CGROUP);
	struct kernel_task *shell = kernel_spawn(0, "sh"), *rbperf = kernel_spawn(0, "rbperf");

	KERNEL_GLOBAL(__u32, own_pid) = rbperf->tid;
	for (int change = 0; change < 2; change++, shell->process->code_pages++) {
		kernel_tick(shell);
		kernel_tick(shell);
		expect_code_of(shell, false);
	}
	kernel_move(shell, 7);
	kernel_fork(shell, 0);
	kernel_tick(rbperf);
	expect_no_record();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_user_is_told_once_ahead_of_the_next_sample),
		cmocka_unit_test(what_no_rule_selects_by_is_not_told),
		cmocka_unit_test(a_title_is_read_as_proc_shows_it),
		cmocka_unit_test(a_command_line_that_cannot_be_read_is_told_as_such),
		cmocka_unit_test(no_sample_gets_ahead_of_a_change_that_found_no_room),
		cmocka_unit_test(a_fork_tells_what_its_parent_had_yet_to_even_if_it_only_exits),
		cmocka_unit_test(the_exec_of_a_ruby_tells_its_command_line),
		cmocka_unit_test(a_move_is_told_at_once_or_else_ahead_of_the_next_sample),
		cmocka_unit_test(a_ruby_that_is_not_followed_tells_of_what_could_get_it_selected),
		cmocka_unit_test(any_other_program_tells_only_of_new_code_and_wakes_nobody),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
