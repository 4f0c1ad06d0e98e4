/* From a PID that a person typed to a Ruby process, or to the reason why there is none. */
#pragma once
#include "ruby/vm/ruby.h"

/*
 * Attaches to the process or, failing that and with `children`, to its nearest descendant that is CRuby. Waits a
 * moment for one that has only just started. The error is the one that the user most needs to hear.
 */
int rbp_ruby_locate(int pid, bool children, struct rbp_binaries *binaries, struct rbp_ruby **out,
		    struct rbp_error *err);
