/* The work that is done about every 100 ms: looking for what no record has told. */
#pragma once
#include "engine/state.h"

/* `least_ns` is how long a thread must have been off CPU for its stack to be read. */
void rbp_engine_poll(struct rbp_engine *engine, uint64_t least_ns);
