/* Ruby's threads: the list of them, and their names. */
#pragma once
#include "ruby/ruby.h"

/* Appends the rb_thread_t of each thread of each Ractor (3.0+). A list that changes meanwhile may come out short. */
void rbp_threads_list(const struct rbp_ruby *ruby, rbp_addresses *threads);
/* Might the VM have M:N threads? */
bool rbp_threads_may_be_mn(const struct rbp_ruby *ruby);

/* The view's Thread#name, or NULL if it has none or that is no longer certain. The caller frees it. */
char *rbp_thread_name(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc);
/* What stands in for a name: `file:line` of the thread's block, or why there is none. NULL if unreadable. Likewise. */
char *rbp_thread_origin(const struct rbp_ruby *ruby, uint64_t thread);
