/* What the agent keeps of command lines, over a made-up /proc. */
#include "agent/invocations.h"

#include "base/log.h"
#include "unit/support.h"

#define INVOCATIONS_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static struct process {
	int parent;
	uint64_t start; /* 0: there is no such process */
	uint64_t stack; /* a fork has its parent's */
	const char *arguments; /* split by '|' */
} processes[32];

static struct rbp_invocations invocations;
static int warnings;

int __wrap_rbp_file_read(const char *path, size_t limit, struct rbp_bytes *out, struct rbp_error *err);
bool __wrap_rbp_process_is_gone(int pid);
void __wrap_rbp_warn(const char *fix, const char *format, ...);

static void split(char *arguments)
{
	while ((arguments = strchr(arguments, '|')))
		*arguments++ = 0;
}

int __wrap_rbp_file_read(const char *path, size_t limit, struct rbp_bytes *out, struct rbp_error *err)
{
	int pid = atoi(path + strlen("/proc/"));
	const struct process *process = &processes[pid];

	(void)limit, (void)err;
	if (!process->start)
		return -ENOENT;
	if (rbp_ends_with(path, "/stat"))
		out->data = rbp_format("%d (a) 1 2) S %d 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 %" PRIu64
				       " 0 0 0 0 4096 %" PRIu64,
				       pid, process->parent, process->start, process->stack);
	else
		out->data = rbp_format("%s|", process->arguments);
	out->size = strlen(out->data);
	split(out->data);
	return 0;
}

bool __wrap_rbp_process_is_gone(int pid)
{
	return !processes[pid].start;
}

void __wrap_rbp_warn(const char *fix, const char *format, ...)
{
	(void)fix, (void)format;
	warnings++;
}

static int set_up(void **state)
{
	(void)state;
	memset(processes, 0, sizeof(processes));
	invocations = rbp_invocations_new();
	warnings = 0;
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	rbp_invocations_clear(&invocations);
	assert_int_equal(invocations.bytes, 0);
	return 0;
}

static void hear_exec(int pid, const char *arguments)
{
	struct rbp_change_record exec = { .command_bytes = strlen(arguments) + 1 };

	memcpy(exec.command, arguments, exec.command_bytes);
	split(exec.command);
	rbp_invocations_begin(&invocations, pid, 0, &exec);
}

static void expect_invocation(int pid, const char *command, bool is_title)
{
	const struct rbp_invocation *invocation = rbp_invocations_get(&invocations, pid);

	assert_string_equal(invocation->command, command);
	assert_int_equal(invocation->is_title, is_title);
}

TEST(a_program_and_its_forks_keep_the_command_line_that_a_title_hides)
{
	processes[1] = (struct process){ 0, 100, 1, "puma: master" };
	processes[2] = (struct process){ 1, 200, 1, "puma: worker" };
	hear_exec(1, "ruby|puma|-w|2");
	rbp_invocations_begin(&invocations, 2, 1, NULL);
	expect_invocation(2, "ruby puma -w 2", false);
	assert_ptr_equal(rbp_invocations_get(&invocations, 1), rbp_invocations_get(&invocations, 2));

	hear_exec(2, "irb");
	expect_invocation(2, "irb", false);
	expect_invocation(1, "ruby puma -w 2", false);
}

TEST(a_fork_that_was_not_heard_of_has_the_invocation_of_its_first_ancestor_with_the_same_program)
{
	processes[1] = (struct process){ 0, 100, 1, "sh|start" };
	processes[2] = (struct process){ 1, 200, 2, "ruby|unicorn" };
	processes[3] = (struct process){ 2, 300, 2, "mold" };
	processes[4] = (struct process){ 3, 400, 2, "worker" };
	processes[5] = (struct process){ 4, 500, 5, "sidekiq 7 [0 of 5 busy]" };
	expect_invocation(4, "ruby unicorn", false);
	processes[2].arguments = "master";
	expect_invocation(3, "ruby unicorn", false);
	expect_invocation(5, "sidekiq 7 [0 of 5 busy]", true);
}

TEST(a_reused_pid_does_not_have_the_invocation_of_the_process_before)
{
	for (int pid = 1; pid <= 3; pid++) {
		processes[pid] = (struct process){ 0, 100, pid, "title" };
		hear_exec(pid, "ruby|first.rb");
	}
	expect_invocation(1, "ruby first.rb", false);
	rbp_invocations_prune(&invocations, 0);
	processes[4] = (struct process){ 0, 100, 4, "title" };
	hear_exec(4, "ruby|first.rb");

	for (int pid = 1; pid <= 4; pid++)
		processes[pid] = (struct process){ 0, 101, pid, "ruby|second.rb" };
	processes[5] = (struct process){ 3, 102, 3, "worker" };
	rbp_invocations_begin(&invocations, 4, 0, NULL);
	expect_invocation(5, "ruby second.rb", false);
	for (int pid = 1; pid <= 4; pid++)
		expect_invocation(pid, "ruby second.rb", false);
	assert_int_equal(invocations.bytes, 4 * strlen("ruby second.rb"));
}

TEST(an_exec_that_went_unheard_in_a_reload_is_noticed)
{
	for (int pid = 1; pid <= 2; pid++) {
		processes[pid] = (struct process){ 0, 100, pid, "title" };
		hear_exec(pid, "ruby|first.rb");
	}
	rbp_invocations_recheck(&invocations);
	processes[2] = (struct process){ 0, 100, 3, "ruby|second.rb" };
	expect_invocation(1, "ruby first.rb", false);
	expect_invocation(2, "ruby second.rb", false);
}

TEST(a_process_that_has_gone_stays_one_more_round_for_its_forks)
{
	processes[2] = (struct process){ 0, 200, 1, "daemon" };
	hear_exec(1, "ruby|daemon.rb");
	rbp_invocations_prune(&invocations, 0);
	rbp_invocations_prune(&invocations, 5 * RBP_SECOND - 1);
	rbp_invocations_begin(&invocations, 2, 1, NULL);
	rbp_invocations_prune(&invocations, 5 * RBP_SECOND);
	assert_int_equal(invocations.processes.count, 1);
	expect_invocation(2, "ruby daemon.rb", false);

	struct rbp_invocation *held = rbp_invocation_hold(rbp_invocations_get(&invocations, 2));

	processes[2].start = 0;
	rbp_invocations_prune(&invocations, 10 * RBP_SECOND);
	rbp_invocations_prune(&invocations, 15 * RBP_SECOND);
	assert_int_equal(invocations.processes.count, 0);
	assert_string_equal(held->command, "ruby daemon.rb");
	rbp_invocation_release(&held);
}

TEST(command_lines_take_at_most_32_mb_and_give_their_room_back)
{
	char longest[RBP_COMMAND_BYTES + 2] = "";
	int last = (32 << 20) / RBP_COMMAND_BYTES;

	memset(longest, 'x', RBP_COMMAND_BYTES + 1);
	for (int pid = last; pid; pid--)
		hear_exec(pid, longest);
	rbp_invocations_begin(&invocations, last + 1, 1, NULL);
	assert_int_equal(strlen(rbp_invocations_get(&invocations, 1)->command), RBP_COMMAND_BYTES);
	assert_int_equal(warnings, 0);

	rbp_invocations_begin(&invocations, 1, 0, NULL);
	hear_exec(1, "r");
	hear_exec(last + 2, "r");
	assert_null(rbp_invocations_get(&invocations, 1)->command);
	assert_int_equal(warnings, 1);

	rbp_invocations_begin(&invocations, last + 1, 0, NULL);
	hear_exec(1, "ruby");
	expect_invocation(1, "ruby", false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		INVOCATIONS_TEST(a_program_and_its_forks_keep_the_command_line_that_a_title_hides),
		INVOCATIONS_TEST(
			a_fork_that_was_not_heard_of_has_the_invocation_of_its_first_ancestor_with_the_same_program),
		INVOCATIONS_TEST(a_reused_pid_does_not_have_the_invocation_of_the_process_before),
		INVOCATIONS_TEST(an_exec_that_went_unheard_in_a_reload_is_noticed),
		INVOCATIONS_TEST(a_process_that_has_gone_stays_one_more_round_for_its_forks),
		INVOCATIONS_TEST(command_lines_take_at_most_32_mb_and_give_their_room_back),
	};

	return cmocka_run_group_tests_name("invocations", tests, NULL, NULL);
}
