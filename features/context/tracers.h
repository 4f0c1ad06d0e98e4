/* Finds out whether a process has a tracer, and what its spans say. These need ruby->ivars. */
#pragma once
#include "ruby/vm/ruby.h"

/* Looks for a tracer's variables in the fiber with this ec. Changes the VM's generation if it finds a new one. */
void rbp_tracers_seek(struct rbp_ruby *ruby, uint64_t ec);
/*
 * The cleaned resource of the captured root span, if that serves a request or a job and some of the name is left; else
 * NULL. The caller frees it.
 */
char *rbp_tracers_resource(const struct rbp_ruby *ruby, const struct rbp_capture_context *context, uint64_t *server);
