/* Ruby's threads: the list of them, their names, and what they hold. */
#pragma once
#include "ruby/vm/ruby.h"

/* Appends the rb_thread_t of each thread of each Ractor. A list that changes meanwhile may come out short. */
void rbp_threads_list(const struct rbp_ruby *ruby, rbp_addresses *threads);
uint64_t rbp_threads_main(const struct rbp_ruby *ruby);
/* Is there a Ractor besides the main one? */
bool rbp_threads_have_ractors(const struct rbp_ruby *ruby);
/* Might the VM have M:N threads? */
bool rbp_threads_may_be_mn(const struct rbp_ruby *ruby);

/* The view's Thread#name, or NULL if it has none or that is no longer certain. The caller frees it. */
char *rbp_thread_name(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc);
/* What stands in for a name: `file:line` of the thread's block, or why there is none. NULL if unreadable. Likewise. */
char *rbp_thread_origin(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc);

/* The pthread id of the kernel thread that runs it now, or 0. */
uint64_t rbp_thread_pthread(const struct rbp_ruby *ruby, uint64_t thread);
/* That kernel thread, or 0. Both ids are as the process's own PID namespace has them. */
int rbp_thread_inner_tid(const struct rbp_ruby *ruby, uint64_t thread, int inner_pid);
/* The id of its Ractor: 1 for the main one, also in a Ruby without Ractors. The caller frees *name, which may be NULL.
 */
uint32_t rbp_thread_ractor(const struct rbp_ruby *ruby, uint64_t thread, char **name);
/* Each appends until the array has `most`: the rb_mutex_t that it holds; the threads that wait for its end. */
void rbp_thread_mutexes(const struct rbp_ruby *ruby, uint64_t thread, size_t most, rbp_addresses *mutexes);
void rbp_thread_joiners(const struct rbp_ruby *ruby, uint64_t thread, size_t most, rbp_addresses *joiners);
/* For a parked M:N thread, whose status says "forever" either way. */
bool rbp_thread_is_parked_with_timeout(const struct rbp_ruby *ruby, uint64_t thread);
