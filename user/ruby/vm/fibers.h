/* The fiber that owns a Mutex. */
#pragma once
#include "ruby/vm/ruby.h"

/* Does any thread or fiber wait for the Mutex, which a fiber of `thread` holds? */
bool rbp_mutex_is_awaited(const struct rbp_ruby *ruby, uint64_t mutex, uint64_t thread);
/* The ec of the fiber that owns it. 0 if the Mutex has only a serial of its owner. */
uint64_t rbp_mutex_owner(const struct rbp_ruby *ruby, uint64_t mutex, uint64_t thread);
/* Is this the ec of a fiber that owns the Mutex, and that `thread` has but does not run now? */
bool rbp_fiber_is_suspended_owner(const struct rbp_ruby *ruby, uint64_t ec, uint64_t mutex, uint64_t thread);
/* The Fiber that the thread runs, or 0 if Ruby has made none for it. */
uint64_t rbp_fiber_current(const struct rbp_ruby *ruby, uint64_t thread);
/* How far into its rb_fiber_t a fiber has its ec. */
uint64_t rbp_fiber_ec_offset(const struct rbp_ruby *ruby, uint64_t thread);
