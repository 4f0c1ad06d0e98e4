/* The endpoint of a thread, for `rbperf snapshot`. */
#pragma once
#include "ruby/vm/ruby.h"

/* See endpoint_of() in engine/feature.h. */
char *rbp_requests_endpoint_of(struct rbp_ruby *ruby, void **cache, uint64_t ec);
