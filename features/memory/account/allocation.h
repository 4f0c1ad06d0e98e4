/* What the sampling of allocations hands on to the tracking of the heap. */
#pragma once
#include "features/memory/account/allocated.h"

/* One sampled object. */
struct rbp_allocation {
	uint64_t object, time_ns; /* the time is also its id */
	struct rbp_class_group group;
	bool after_gc;
	double weight; /* how many objects it stands for, before its group's scale */
	uint32_t stack;
	uint32_t class_name, vm_type; /* strings of the profile */
	struct rbp_attribution attribution;
	struct rbp_gc gc; /* as it was allocated */
};
