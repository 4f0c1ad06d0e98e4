/* One process's allocation probes: where they go, and how much of the time the cost limit lets them be in. */
#pragma once
#include "features/memory/alloc/state.h"

/* Finds the places for the probes. `parents` is NULL unless it is a fork of a process that has them. */
void rbp_steering_learn(struct rbp_target_allocations *own, const struct rbp_target_allocations *parents);
void rbp_steering_start(struct rbp_target_allocations *own);
/* Brings own->totals and the buffers' up to date, and charges the new hits to the cost limit. */
void rbp_steering_read_totals(struct rbp_target_allocations *own);
/* That, and paces each probe anew. One that has failed is given up, with a warning. */
void rbp_steering_update(struct rbp_target_allocations *own, uint64_t now);
