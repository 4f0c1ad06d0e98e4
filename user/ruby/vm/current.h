/* The way from a kernel thread to the Ruby thread that runs on it. */
#pragma once
#include "ruby/vm/ruby.h"

/* Fills in the VM's `current`, `pthread_bytes` and `leader_pointer`. Returns what failed, or NULL. */
const char *rbp_current_learn(struct rbp_ruby *ruby, uint64_t main_thread);
