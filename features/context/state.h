/* What the context feature keeps. */
#pragma once
#include "engine/services.h"
#include "features/context/frames.h"
#include "features/context/tracers.h"
#include "profile/names.h"
#include "ruby/frames/reader.h"

/* Names can come from a request, so there may be no end of them. */
#define MAX_ENDPOINTS 4096

struct context {
	struct rbp_engine *engine;
	struct rbp_endpoint_tagger tagger;
	struct rbp_reader *reader; /* the engine's own may hold the record at hand */
	struct rbp_pool endpoints; /* of this period */
	struct context_counts {
		uint64_t unknown_endpoints, unknown_spans, other_endpoints;
	} counts; /* likewise, of observations */
	struct {
		bool chosen, others, spans;
	} warned;
};

struct context_target {
	struct context *shared;
	struct rbp_engine *engine;
	const struct rbp_target *target;
	struct rbp_table classes;
	struct rbp_tracer_search search;
	uint32_t endpoints; /* that it has added in this period */
	uint32_t generation; /* of the VM, as the kernel has it */
	uint64_t sought_ns, learned_ns;
	uint64_t told_ns; /* when the kernel last heard of a new tracer; UINT64_MAX while it has yet to */
};
