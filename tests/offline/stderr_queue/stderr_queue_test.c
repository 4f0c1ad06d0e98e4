/* Standard error is a pipe of one page here, which is read only when a test says so. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "output/stderr_queue.h"
#include "unit/support.h"

#define LINE "%063d\n"
#define LINE_BYTES 64
#define LINES_A_MEGABYTE ((1 << 20) / LINE_BYTES)
#define LEFT_OUT "rbperf: warning: some messages were left out while standard error was blocked\n"
#define PATIENCE_S 60 /* only turns a hang into a failure */

static int saved_stderr, terminal;
static FILE *original;

static void start_relay(void)
{
	struct rbp_error err;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	fcntl(ends[0], F_SETPIPE_SZ, 4096);
	terminal = ends[0];
	original = stderr;
	EXPECT_OK(rbp_stderr_queue_start(&err), err);
	saved_stderr = dup(STDERR_FILENO);
	dup2(ends[1], STDERR_FILENO);
	close(ends[1]);
}

static void write_lines(int count)
{
	for (int i = 0; i < count; i++)
		fprintf(stderr, LINE, i);
}

static void *read_terminal(void *text)
{
	rbp_read_all(terminal, 8 << 20, text);
	return NULL;
}

/* Unblocks standard error, stops the relay, and returns all that came out. */
static struct rbp_bytes finish(void)
{
	struct rbp_bytes text = { 0 };
	pthread_t reader;

	pthread_create(&reader, NULL, read_terminal, &text);
	rbp_stderr_queue_stop(rbp_now_ns() + PATIENCE_S * RBP_SECOND);
	dup2(saved_stderr, STDERR_FILENO);
	pthread_join(reader, NULL);
	close(saved_stderr);
	close(terminal);
	assert_ptr_equal(stderr, original);
	assert_false(rbp_stderr_queue_is_behind());
	return text;
}

/* Returns what follows them. */
static const char *expect_lines(const char *text, int count)
{
	char line[LINE_BYTES + 1];

	for (int i = 0; i < count; i++, text += LINE_BYTES) {
		snprintf(line, sizeof(line), LINE, i);
		EXPECT(rbp_starts_with(text, line), "line %d is '%.64s'", i, text);
	}
	return text;
}

TEST(a_megabyte_waits_while_standard_error_is_blocked_and_then_comes_out_in_order)
{
	start_relay();
	bool behind_at_first = rbp_stderr_queue_is_behind();

	write_lines(LINES_A_MEGABYTE);
	bool behind = rbp_stderr_queue_is_behind();
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = finish();

	assert_false(behind_at_first);
	assert_true(behind);
	assert_string_equal(expect_lines(text.data, LINES_A_MEGABYTE), "");
}

TEST(what_does_not_fit_is_left_out_in_whole_messages_and_that_is_said)
{
	start_relay();
	write_lines(2 * LINES_A_MEGABYTE);
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = finish();
	const char *rest = expect_lines(text.data, LINES_A_MEGABYTE);

	/* The pipe and the thread each hold a page or so more. */
	assert_true(rbp_ends_with(rest, LEFT_OUT));
	assert_in_range(strlen(rest) - strlen(LEFT_OUT), 0, 3 * getpagesize());
	assert_int_equal((strlen(rest) - strlen(LEFT_OUT)) % LINE_BYTES, 0);
}

TEST(a_stop_gives_up_at_its_deadline_and_later_messages_are_lost_without_waiting)
{
	start_relay();
	write_lines(LINES_A_MEGABYTE);
	rbp_stderr_queue_stop(rbp_now_ns());
	rbp_warn(NULL, "too late");
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = finish();

	assert_string_equal(expect_lines(text.data, LINES_A_MEGABYTE), LEFT_OUT);
}

TEST(without_a_descriptor_to_spare_it_does_not_start_and_names_the_limit)
{
	const FILE *before = stderr;
	struct rlimit limit;
	struct rbp_error err;

	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max });
	int ret = rbp_stderr_queue_start(&err);

	setrlimit(RLIMIT_NOFILE, &limit);
	assert_int_equal(ret, -EMFILE);
	assert_string_equal(err.fix, "raise the limit on open files");
	rbp_stderr_queue_stop(0);
	assert_ptr_equal(stderr, before);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_megabyte_waits_while_standard_error_is_blocked_and_then_comes_out_in_order),
		cmocka_unit_test(what_does_not_fit_is_left_out_in_whole_messages_and_that_is_said),
		cmocka_unit_test(a_stop_gives_up_at_its_deadline_and_later_messages_are_lost_without_waiting),
		cmocka_unit_test(without_a_descriptor_to_spare_it_does_not_start_and_names_the_limit),
	};

	alarm(PATIENCE_S);
	return cmocka_run_group_tests_name("relay", tests, NULL, NULL);
}
