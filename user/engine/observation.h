/* From a walk to an observation: everything that has to be read from the process while it is still there. */
#pragma once
#include "engine/state.h"

/* A target's table of its threads' names, empty. */
struct rbp_table rbp_observation_names(void);
struct rbp_observation rbp_observation_make(struct rbp_engine *engine, struct target *target,
					    const struct rbp_walk_record *record, enum rbp_state state);
