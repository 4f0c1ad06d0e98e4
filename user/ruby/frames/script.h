/* The file that a Ruby was started to run. */
#pragma once
#include "ruby/vm/ruby.h"

#define RBP_SCRIPT_FRAME "<main>"

/* NULL unless the main thread is in it now, and not in another fiber. The caller frees it. */
char *rbp_script_read(const struct rbp_ruby *ruby);
