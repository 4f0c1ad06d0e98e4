/* Writes the live objects to the profile, with their statistics and warnings. */
#pragma once
#include "features/memory/heap/heap.h"

void rbp_live_heap_checkpoint(struct rbp_live_heap *own);
void rbp_live_heap_flush(struct rbp_live_heap *own);

void rbp_live_heaps_describe(const struct rbp_live_heaps *shared, struct rbp_profile *profile);
/* Warns, and starts the next period's counts. */
void rbp_live_heaps_report(struct rbp_live_heaps *shared);
