/* The VM's timer thread, in a release that has one. It runs no Ruby code, and is in no list of threads. */
#pragma once
#include "ruby/vm/ruby.h"

/* Is it the kernel thread with this thread pointer? A Ruby thread may pass too. */
bool rbp_timer_thread_is(const struct rbp_ruby *ruby, uint64_t pointer);
