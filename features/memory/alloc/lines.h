/* Puts an allocation, and a collection that it starts, on the line of the instruction that allocates. */
#pragma once
#include "engine/services.h"
#include "features/memory/vm/bytecode.h"

/* Two stacks that differ only in their leaf's line, if at all. */
struct rbp_lines {
	uint32_t before, at;
	struct rbp_makers makers;
};

/* Straight after the observation's stack was resolved. */
struct rbp_lines rbp_lines_find(struct rbp_engine *engine, const struct rbp_target *target,
				struct rbp_bytecode *instructions, const struct rbp_observation *observation);
/* The stack for an object of one of these types. Where both instructions could have made it, the leaf has no line. */
uint32_t rbp_lines_choose(struct rbp_profile *profile, const struct rbp_lines *lines, uint32_t types);
/* Does the record show the thread that is collecting? */
bool rbp_lines_is_collection(const struct rbp_walk_record *record);
