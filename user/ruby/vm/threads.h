/* Ruby's threads: the list of them, their kernel threads, and what they hold. */
#pragma once
#include "ruby/vm/ruby.h"

/* Is there an rb_thread_t of this VM at the address? It may have ended. */
bool rbp_is_thread(const struct rbp_ruby *ruby, uint64_t address);
bool rbp_thread_is_killed(const struct rbp_ruby *ruby, uint64_t thread);

/* Appends the rb_thread_t of each thread of each Ractor. A list that changes meanwhile may come out short. */
void rbp_threads_list(const struct rbp_ruby *ruby, rbp_addresses *threads);
uint64_t rbp_threads_main(const struct rbp_ruby *ruby);
/* Is there a Ractor besides the main one? */
bool rbp_threads_have_ractors(const struct rbp_ruby *ruby);
/* Might the VM have M:N threads? */
bool rbp_threads_may_be_mn(const struct rbp_ruby *ruby);

/* The pthread id of the kernel thread that runs it now, or 0. */
uint64_t rbp_thread_pthread(const struct rbp_ruby *ruby, uint64_t thread);
/* That kernel thread, or 0. Both ids are as the process's own PID namespace has them. */
int rbp_thread_inner_tid(const struct rbp_ruby *ruby, uint64_t thread, int inner_pid);
/* Each appends until the array has `most`: the rb_mutex_t that it holds; the threads that wait for its end. */
void rbp_thread_mutexes(const struct rbp_ruby *ruby, uint64_t thread, size_t most, rbp_addresses *mutexes);
void rbp_thread_joiners(const struct rbp_ruby *ruby, uint64_t thread, size_t most, rbp_addresses *joiners);
/* For a parked M:N thread, whose status says "forever" either way. */
bool rbp_thread_is_parked_with_timeout(const struct rbp_ruby *ruby, uint64_t thread);
