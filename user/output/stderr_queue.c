#include "output/stderr_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/privileges.h"
#include "base/threads.h"

#define QUEUE_BYTES (1 << 20)

static FILE *real_stderr; /* NULL unless the thread runs */
static int queue[2];
static pthread_t thread;

static void *pass_on(void *unused)
{
	char text[4096];
	ssize_t size;

	rbp_privileges_keep(0);
	while ((size = read(queue[0], text, sizeof(text))) > 0)
		for (ssize_t done = 0, count = 1; done < size && count > 0; done += count)
			count = write(STDERR_FILENO, text + done, size - done);
	return unused;
}

static void stop_at_exit(void)
{
	rbp_stderr_queue_stop(rbp_now_ns() + RBP_SECOND);
}

int rbp_stderr_queue_start(struct rbp_error *err)
{
	if (pipe2(queue, O_CLOEXEC))
		return rbp_fail(err, -errno, "raise the limit on open files", "cannot make a pipe: %m");
	fcntl(queue[1], F_SETFL, O_NONBLOCK);
	fcntl(queue[1], F_SETPIPE_SZ, QUEUE_BYTES);
	real_stderr = stderr;
	stderr = rbp_allocated(fdopen(queue[1], "w"));
	setvbuf(stderr, NULL, _IONBF, 0);
	thread = rbp_thread_start("messages", pass_on, NULL);
	atexit(stop_at_exit);
	return 0;
}

bool rbp_stderr_queue_is_behind(void)
{
	int waiting = 0;

	return real_stderr && !ioctl(queue[0], FIONREAD, &waiting) && waiting;
}

void rbp_stderr_queue_stop(uint64_t deadline_ns)
{
	if (!real_stderr)
		return;
	bool overflowed = ferror(stderr);

	/*
	 * The thread ends when the pipe's writing end is closed. Another thread may still be using the stream, so its
	 * descriptor is not freed but replaced, by one on which writes fail.
	 */
	dup3(queue[0], queue[1], O_CLOEXEC);
	if (!rbp_thread_join_until(thread, deadline_ns))
		return;
	stderr = RBP_TAKE(real_stderr);
	if (overflowed)
		rbp_warn(NULL, "some messages were left out while standard error was blocked");
}
