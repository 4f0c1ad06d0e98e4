/* --alloc: takes each process's samples to its rows. These functions do the work of the hooks in engine/feature.h. */
#pragma once
#include "engine/feature.h"
#include "features/memory/heap/heap.h"

struct rbp_allocations;
struct rbp_target_allocations;

struct rbp_allocations *rbp_allocations_new(struct rbp_engine *engine);
void rbp_allocations_free(struct rbp_allocations *shared);

/* NULL, after a warning, if the VM's counts of objects cannot be read. */
struct rbp_target_allocations *rbp_allocations_adopt(struct rbp_allocations *shared, const struct rbp_target *target,
						     bool is_fork, const struct rbp_target_allocations *parent);
/* Has each sampled object followed by `heap` from now on. */
void rbp_allocations_feed(struct rbp_target_allocations *own, struct rbp_live_heap *heap);

void rbp_allocations_take(struct rbp_target_allocations *own, const struct rbp_record *record);
void rbp_allocations_take_sample(struct rbp_target_allocations *own, const struct rbp_observation *observation);
void rbp_allocations_observe(struct rbp_target_allocations *own, struct rbp_observation *observation);
void rbp_allocations_poll(struct rbp_target_allocations *own, uint64_t now);
void rbp_allocations_checkpoint(struct rbp_target_allocations *own);
void rbp_allocations_flush(struct rbp_target_allocations *own);
void rbp_allocations_renew(struct rbp_target_allocations *own);
void rbp_allocations_drop(struct rbp_target_allocations *own);
