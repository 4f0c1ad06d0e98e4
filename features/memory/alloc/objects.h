/*
 * The way of one process's sampled objects from their records to its rows. A sample is `open` until the record comes
 * that tells what its page was filled with. It is then added to its row, and stays `recent` for a while, because its
 * weight is corrected once its neighbours are known (account/weights.h, account/loops.h).
 */
#pragma once
#include "features/memory/alloc/contents.h"
#include "features/memory/alloc/lines.h"
#include "features/memory/alloc/runs.h"
#include "features/memory/heap/heap.h"

struct rbp_recent_samples {
	RBP_VEC(struct rbp_weighed) weighed;
	RBP_VEC(struct recent_sample) details;
	uint32_t until_look; /* samples, before the next for a loop */
};

struct rbp_objects {
	struct rbp_engine *engine; /* these five are borrowed */
	const struct rbp_target *target;
	struct rbp_allocator *allocator;
	struct rbp_runner *runner;
	struct rbp_live_heap *heap; /* or NULL */
	struct rbp_allocated allocated;
	struct rbp_class_cache class_cache;
	struct rbp_table open; /* the samples whose page is still being filled */
	struct rbp_recent_samples recent[RBP_SLOT_SIZES]; /* by counter: those whose weight may yet be corrected */
	struct rbp_runs runs;
	uint32_t uncalibrated;
};

/* Fills in the rest, given the members up to `allocated`. */
void rbp_objects_begin(struct rbp_objects *objects);
void rbp_objects_free(struct rbp_objects *objects);

/* Buffers from `small_limit` up are left to their own probes. */
void rbp_objects_take(struct rbp_objects *objects, const struct rbp_observation *observation,
		      const struct rbp_lines *lines, uint32_t small_limit);
void rbp_objects_take_contents(struct rbp_objects *objects, const struct rbp_contents_record *contents);
void rbp_objects_poll(struct rbp_objects *objects, const struct rbp_alloc_totals *totals, uint64_t now);
/* Puts every sample in its row, with its final weight. */
void rbp_objects_flush(struct rbp_objects *objects);
