/* A process whose first thread has ended, and one that only looks so because it is ending. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc/process.h"
#include "support.h"

#define ENDINGS 100
#define THREADS 8

enum ending {
	FIRST_THREAD_ALONE,
	EXIT_FROM_FIRST_THREAD,
	EXIT_FROM_ANOTHER
};

static int gate[2];

static void *wait_forever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void *pass_gate(void *unused)
{
	if (read(gate[0], &(char){ 0 }, 1) != 1)
		_exit(1);
	return unused;
}

static void *exit_at_gate(void *unused)
{
	pass_gate(unused);
	_exit(0);
}

/* The other threads get a core last, so they outlast the first. */
static void run_child(enum ending ending)
{
	pthread_t thread;

	close(gate[1]);
	for (int i = 0; i < THREADS; i++)
		if (!pthread_create(&thread, NULL, wait_forever, NULL))
			pthread_setschedparam(thread, SCHED_BATCH, &(struct sched_param){ 0 });
	if (ending == EXIT_FROM_FIRST_THREAD)
		exit_at_gate(NULL);
	if (ending == EXIT_FROM_ANOTHER) {
		pthread_create(&thread, NULL, exit_at_gate, NULL);
		wait_forever(NULL);
	}
	pthread_exit(pass_gate(NULL));
}

/* Returns once the child is on its way to that ending. */
static void start(enum ending ending, struct rbp_process *process)
{
	struct rbp_error err;

	assert_int_equal(pipe(gate), 0);
	int pid = fork();

	if (!pid)
		run_child(ending);
	EXPECT_OK(rbp_process_open(process, pid, &err), err);
	assert_false(rbp_process_is_leaderless(process));
	assert_int_equal(write(gate[1], "", 1), 1);
	rbp_close(&gate[0]);
	rbp_close(&gate[1]);
}

TEST(a_process_can_go_on_without_its_first_thread)
{
	RBP_CLEANUP(rbp_process_close) struct rbp_process process;

	start(FIRST_THREAD_ALONE, &process);
	for (int ms = 0; ms < 30000 && !rbp_process_is_leaderless(&process); ms++)
		usleep(1000);
	bool was_leaderless = rbp_process_is_leaderless(&process);

	kill(process.pid, SIGKILL);
	assert_false(rbp_process_is_leaderless(&process));
	waitpid(process.pid, NULL, 0);
	assert_true(was_leaderless);
}

TEST(one_that_exits_is_at_no_moment_taken_for_such_a_process)
{
	for (int i = 0; i < ENDINGS; i++) {
		RBP_CLEANUP(rbp_process_close) struct rbp_process process;

		start(i % 2 ? EXIT_FROM_FIRST_THREAD : EXIT_FROM_ANOTHER, &process);
		do
			assert_false(rbp_process_is_leaderless(&process));
		while (!waitpid(process.pid, NULL, WNOHANG));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_process_can_go_on_without_its_first_thread),
		cmocka_unit_test(one_that_exits_is_at_no_moment_taken_for_such_a_process),
	};

	return cmocka_run_group_tests_name("leaderless", tests, NULL, NULL);
}
