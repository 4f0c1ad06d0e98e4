/* From a PID to a Ruby that can be read. The process is not touched: it is only opened for reading. */
#pragma once
#include "ruby/vm/ruby.h"

/*
 * Besides rbp_process_open()'s errors: -ENOEXEC for a process that is not CRuby, -ENOTSUP for an unknown layout, and
 * -EAGAIN for a VM that fails its check, as it does while it starts.
 */
int rbp_ruby_attach(int pid, struct rbp_binaries *binaries, struct rbp_ruby **out, struct rbp_error *err);
