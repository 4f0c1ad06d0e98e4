/* What the sampling of allocations hands on to the tracking of the heap. */
#pragma once
#include "features/memory/account/allocated.h"

struct rbp_engine;
struct target;

/* One sampled object. */
struct rbp_allocation {
	uint64_t object, time_ns; /* the time is also its id */
	struct rbp_class_group group;
	bool after_gc;
	double weight; /* how many objects it stands for, before its group's scale */
	uint32_t stack;
	uint32_t class_name, vm_type; /* strings of the profile */
	struct rbp_origin origin;
	struct rbp_gc gc; /* at its birth */
};

/* For rbp_allocated_scale(). NULL if the target has no samples. */
const struct rbp_allocated *rbp_allocations_of(const struct target *target);

/* heap.c. Called for each sample, and again when more is known of it. */
void rbp_heap_track(struct rbp_engine *engine, struct target *target, const struct rbp_allocation *allocation);
void rbp_heap_reweigh(struct target *target, uint64_t id, double weight);
