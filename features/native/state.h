/* What the native feature keeps. */
#pragma once
#include "engine/services.h"
#include "features/native/locations.h"

/* Of stacks, in this period. */
struct native_counts {
	uint64_t stacks, cut, failed, no_room, moved, too_many;
};

struct native {
	struct rbp_engine *engine;
	struct rbp_modules modules;
	struct rbp_kernel kernel;
	struct rbp_native_locations locations;
	RBP_VEC(struct rbp_native_record *) copies; /* the last one, by walker; or NULL */
	struct rbp_native_record *sleeper;
	struct rbp_unwound unwound;
	RBP_VEC(uint32_t) stack; /* of the current observation */
	struct rbp_table pairs; /* the hashes of this period's pairs of a Ruby stack and a native one */
	struct native_counts counts;
	bool warned;
};

struct native_target {
	struct native *shared;
	struct rbp_engine *engine;
	const struct rbp_target *target;
	struct rbp_space space;
	uint64_t pairs; /* that it has added in this period */
};
