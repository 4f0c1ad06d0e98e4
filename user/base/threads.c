#include "base/threads.h"

#include <signal.h>
#include <time.h>

void rbp_unlock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ .tv_sec = ns / RBP_SECOND, .tv_nsec = ns % RBP_SECOND };
}

bool rbp_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);

	return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline) == 0;
}

pthread_t rbp_thread_start(const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all, old;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	rbp_allocated(pthread_create(&thread, NULL, run, argument) ? NULL : &thread);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_setname_np(thread, name);
	return thread;
}

bool rbp_thread_join_until(pthread_t thread, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);

	return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
}
