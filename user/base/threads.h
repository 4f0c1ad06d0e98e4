/* Threads and locks. Deadlines are times of rbp_now_ns(). */
#pragma once
#include <pthread.h>

#include "base/log.h"

/* Holds a mutex to the end of the block. */
#define RBP_LOCK(mutex) \
	RBP_CLEANUP(rbp_unlock) __attribute__((unused)) pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), (mutex))

void rbp_unlock(pthread_mutex_t **mutex);
/* Waits until signalled, or until rbp_now_ns() reaches the deadline, and then returns false. */
bool rbp_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);
/* The thread has every signal blocked. Like a failure to allocate, a failure to start it ends the program. */
pthread_t rbp_thread_start(const char *name, void *(*run)(void *), void *argument);
/* Returns false if the thread is still running at the deadline. */
bool rbp_thread_join_until(pthread_t thread, uint64_t deadline_ns);
