/* How soon the engine looks at a new process. A whole host has many that are short or not Ruby, so there it waits. */
#pragma once
#include "engine/options.h"

struct rbp_timing {
	uint64_t look_step_ns; /* between two looks at a VM that is starting */
	uint64_t first_look_ns; /* until the first at a program that is named like Ruby */
	uint64_t unlikely_look_ns; /* likewise at any other: most are gone by then */
	uint64_t code_look_ns; /* the least age at which newly mapped code is looked at */
	uint64_t probe_delay_ns; /* until a new program or fork gets the core's probes */
};

struct rbp_timing rbp_timing_for(const struct rbp_engine_options *options);
