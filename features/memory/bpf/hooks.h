/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The memory feature's programs, and its part in those of the core. */
#pragma once
#include "features/memory/bpf/alloc.h"
#include "features/memory/bpf/heap.h"
#include "features/memory/bpf/malloc.h"

RBP_INLINE void memory_tick(struct bpf_perf_event_data *ctx, const struct rbp_thread *thread, rbp_walker_ref ref,
			    __u64 now)
{
	if (allocations)
		rbp_note_counts(ref, false);
}

/* The collection may free what the open pages hold, so this is the last chance to read it. */
RBP_INLINE void memory_collect(struct rbp_walker *walker)
{
	struct rbp_alloc_state *state = allocations ? alloc_state_of(walker) : 0;

	if (!state)
		return;
	state->gc_ns = walker->record.header.time_ns;
	for (int i = 0; i <= RUN_PAGE; i++)
		rbp_close_page(walker->record.walker, i);
}

static const struct rbp_bpf_hooks memory_bpf_hooks = { .tick = memory_tick,
						       .collect = memory_collect,
						       .fork = heap_fork };
