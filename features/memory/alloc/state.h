/* What the sampling of allocations keeps. */
#pragma once
#include "engine/services.h"
#include "features/memory/alloc/buffers.h"
#include "features/memory/alloc/objects.h"

/* Of the processes whose bytes are less than exact. */
struct caveats {
	uint64_t without_buffers, crowded, windowed;
};

struct rbp_allocations {
	struct rbp_engine *engine;
	RBP_VEC(struct rbp_target_allocations *) targets;
	struct rbp_allocation_accounting accounting, unsaved;
	struct rbp_pacer *pacer;
	struct rbp_runner runner;
	struct rbp_table files;
	uint64_t hits, buffer_hits; /* in this period */
	struct caveats caveats; /* likewise, of the targets that have been flushed */
	struct {
		bool no_probe, after_gc, unsampled, rows, no_buffers, few_buffers;
	} warned;
};

struct rbp_target_allocations {
	struct rbp_allocations *shared;
	struct rbp_engine *engine;
	const struct rbp_target *target;
	struct rbp_allocator allocator;
	struct rbp_alloc_totals totals;
	struct rbp_refill_pacing refills;
	struct rbp_paced_probe *probe; /* the probe at refills */
	bool wants_probes; /* it is to have its probes, which have yet to be started */
	bool has_buffers; /* they can be probed */
	struct rbp_objects objects;
	struct rbp_buffers buffers;
	struct rbp_bytecode instructions;
	struct rbp_lines lines; /* of the latest observation */
};

static inline void add_caveats(struct caveats *caveats, const struct rbp_target_allocations *own)
{
	caveats->without_buffers += !own->has_buffers || own->wants_probes;
	caveats->crowded += own->buffers.crowded_ns != 0;
	caveats->windowed += own->buffers.had_windows;
}
