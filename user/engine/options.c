#include "engine/options.h"

const struct rbp_engine_options rbp_engine_defaults = {
	.frequency_hz = 99,
	.max_frames = 1024,
	.overhead_percent = 2,
	.gvl_threshold_ns = 10 * RBP_MS,
	.children = true,
	.probes = true,
	.context = { .endpoints = true, .trace_context = true },
};
