/* What to call a Ruby thread and its Ractor. */
#pragma once
#include "ruby/vm/ruby.h"

/* The view's Thread#name, or NULL if it has none or that is no longer certain. The caller frees it. */
char *rbp_thread_name(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc);
/* What stands in for a name: `file:line` of the thread's block, or why there is none. NULL if unreadable. Likewise. */
char *rbp_thread_origin(const struct rbp_ruby *ruby, const struct rbp_view *view, const struct rbp_gc *gc);

/* The id of its Ractor: 1 for the main one, also in a Ruby without Ractors. The caller frees *name, which may be NULL.
 */
uint32_t rbp_thread_ractor(const struct rbp_ruby *ruby, uint64_t thread, char **name);
