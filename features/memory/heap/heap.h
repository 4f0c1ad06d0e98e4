/*
 * --heap: the kernel knows which sampled objects still live (features/memory/bpf/heap.h), and this joins that to their
 * stacks. These functions do the work of the hooks in engine/feature.h.
 */
#pragma once
#include "engine/feature.h"
#include "features/memory/abi/tracker.h"
#include "features/memory/account/allocation.h"

struct rbp_live_heaps;
struct rbp_live_heap;

extern const struct rbp_probe_type rbp_gc_sweep_probe;

struct rbp_live_heaps *rbp_live_heaps_new(struct rbp_engine *engine);
void rbp_live_heaps_forget(struct rbp_live_heaps *shared, uint64_t target);
void rbp_live_heaps_free(struct rbp_live_heaps *shared);

/* NULL, after a warning, if there is no room or its heap cannot be read. */
struct rbp_live_heap *rbp_live_heap_adopt(struct rbp_live_heaps *shared, const struct rbp_target *target, bool is_fork,
					  const struct rbp_live_heap *parent);
/* Its objects get the scales that these rows come to have. */
void rbp_live_heap_scale_by(struct rbp_live_heap *own, const struct rbp_allocated *allocated);

/* For each sample, and again when more is known of it. For these two `own` may be NULL. */
void rbp_live_heap_track(struct rbp_live_heap *own, const struct rbp_allocation *allocation);
void rbp_live_heap_reweigh(struct rbp_live_heap *own, uint64_t id, double weight);

/* Reads the kernel's table, and the sizes of new survivors and of `remeasured` others. NULL if it is unreadable. */
const struct rbp_tracker *rbp_live_heap_update(struct rbp_live_heap *own, uint32_t remeasured);
void rbp_live_heap_poll(struct rbp_live_heap *own, uint64_t now);
void rbp_live_heap_renew(struct rbp_live_heap *own, struct rbp_copier *copier);
void rbp_live_heap_drop(struct rbp_live_heap *own);
