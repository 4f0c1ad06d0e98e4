/*
 * rb_thread_create_timer_thread() (thread_pthread.c) passes the VM to pthread_create(), and no other thread is started
 * with that argument. glibc keeps it in struct pthread, and musl at the top of the stack, just below that.
 */
#include "ruby/vm/timer_thread.h"

#include "ruby/vm/threads.h"

#define SEARCH_BYTES 1792 /* glibc's struct pthread at its smallest */

static bool has_vm(const struct rbp_ruby *ruby, uint64_t address)
{
	uint64_t words[SEARCH_BYTES / 8];

	if (!rbp_ruby_read(ruby, address, words, sizeof(words)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (words[i] == ruby->vm.address)
			return true;
	return false;
}

bool rbp_timer_thread_is(const struct rbp_ruby *ruby, uint64_t pointer)
{
	uint64_t pthread = pointer - ruby->vm.pthread_bytes;

	/* The kernel threads that M:N threads share have the VM on their stacks too. */
	return ruby->layout.has_timer_thread &&
	       (has_vm(ruby, pthread) || (has_vm(ruby, pthread - SEARCH_BYTES) && !rbp_threads_may_be_mn(ruby)));
}
