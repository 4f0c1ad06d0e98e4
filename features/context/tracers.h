/* Finds out whether a process has a tracer, and what its spans say. These need ruby->ivars. */
#pragma once
#include "ruby/vm/ruby.h"

/* One process's. */
struct rbp_tracer_search {
	struct rbp_table keys; /* what the name of each fiber-local variable means, by ID */
	uint32_t table_searches;
	uint64_t server_symbol, consumer_symbol; /* OpenTelemetry's kinds of span */
};

struct rbp_tracer_search rbp_tracer_search_new(void);

/* Looks for a tracer's variables in the fiber with this ec. Changes the VM's generation if it finds a new one. */
void rbp_tracers_seek(struct rbp_tracer_search *state, struct rbp_ruby *ruby, uint64_t ec);
/*
 * The cleaned resource of the captured root span, if that serves a request or a job and some of the name is left; else
 * NULL. The caller frees it. Sets *is_vague for a name that says less than any action, route or job would.
 */
char *rbp_tracers_resource(struct rbp_tracer_search *state, const struct rbp_ruby *ruby,
			   const struct rbp_context_walk *context, bool *is_vague);
