/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What features/memory/bpf/alloc.h and user space tell each other. Ruby hands out slots from one page for each slot
 * size, and takes another page when that is used up: a refill. The object that needed it has a stack, and stands for
 * that page. Some of the page's free slots are chosen at random, and later tell how many objects came from it, of which
 * classes.
 */
#pragma once
#include "abi/records.h"
#include "cruby/structs.h"

enum {
	RBP_RECORD_ALLOCATION = RBP_FEATURE_WALK(memory, 0), /* the thread allocates: see sample.h */
	RBP_RECORD_CONTENTS = RBP_FEATURE_RECORD(memory, 1), /* struct rbp_contents_record */
	RBP_RECORD_BURST = RBP_FEATURE_RECORD(memory, 2), /* only a header: a probe is hit too often */
};

#define RBP_SLOT_SIZES 5 /* from 3.2; before, there is only the first */
#define RBP_SMALLEST_SLOT 40 /* each size is twice the last */
#define RBP_REFILL_SITES 4
#define RBP_OPEN_PAGES 16 /* sampled, and still being filled */
#define RBP_CACHE_BITS 256
#define RBP_ALLOC_UNIT 256 /* the 1 of a fixed-point number */

/* How one process allocates. */
struct rbp_allocator {
	__u64 counters; /* the address of the first count of allocated objects */
	__u64 caches; /* of the main Ractor, for each size: a free slot, its page and, from 4.0, a count; or 0 */
	__u64 sites[RBP_REFILL_SITES]; /* addresses */
	__u8 registers[RBP_REFILL_SITES]; /* at each, the one that has the new object; with `at_store`, its page */
	__u32 counter_stride; /* 0: one counter for all sizes */
	__u32 counter_batch; /* a counter can be behind by this much */
	__u32 page_bytes;
	__u8 cache_bytes;
	__u8 at_store, several_sizes;
	__u8 page_free_slots, page_freelist, class_super; /* offsets */
	__u8 run_counter; /* the one that has a watchpoint */
};

RBP_INLINE __u32 rbp_counter_of(const struct rbp_allocator *allocator, __u32 size)
{
	return allocator->counter_stride ? size : 0;
}

/* From 4.0, where the main Ractor keeps what it has yet to add to a counter. */
RBP_INLINE __u64 rbp_uncounted_at(const struct rbp_allocator *allocator, __u64 counter)
{
	return allocator->caches + counter * allocator->cache_bytes + 16;
}

/* An exiting VM frees its counters, which then hold anything. */
RBP_INLINE bool rbp_count_follows(__u64 earlier, __u64 later)
{
	return later - earlier < 1ULL << 40;
}

/* All only grow. The arrays of objects are by counter. */
struct rbp_alloc_totals {
	__u64 counts[RBP_SLOT_SIZES]; /* the VM's own, lately */
	__u64 excess[RBP_SLOT_SIZES]; /* what they grew by with no page to show for it */
	__u64 lost[RBP_SLOT_SIZES]; /* the weight of lost records */
	__u64 hits[RBP_REFILL_SITES];
	__u64 refills; /* the hits inside a window */
	__u64 pages, page_objects; /* the sampled ones that were checked, and what came from them */
	__u64 misses; /* hits that found no free slot where one should be */
};

struct rbp_open_page {
	__u64 object, time_ns; /* of its sample; the time is 0 if there is none */
	__u32 epoch;
	__u32 cache; /* names the Ractor and the slot size */
	__u32 slots; /* that it has room for */
	struct rbp_checked_slots checked;
};

/* How often a probe is hit, for waking user space when that is too often. */
struct rbp_hit_rate {
	__u64 since_ns, hits;
};

/* Each stride of hits gets one sample, at a random `point` in it. `place` is how far the hits have come. */
struct rbp_stride {
	__u32 place, point;
};

/* Written by the programs. The VM's lock keeps two refills or collections of a process from running at once. */
struct rbp_alloc_state {
	struct rbp_alloc_totals totals;
	struct rbp_hit_rate rate;
	struct rbp_stride stride;
	__u64 refill_ns, spacing_ns; /* the last, and the recent time between two */
	__u64 paid_ns; /* when the walks so far are within their share */
	__u64 gc_ns; /* when a collection last began */
	__u64 gvl, other_gvl_ns; /* of the last refill; when that last changed */
	__u64 refill_counts[RBP_SLOT_SIZES]; /* each counter at its last refill, or at the start */
	__u32 refill_windows[RBP_SLOT_SIZES]; /* which that was in, plus one */
	__u64 clear_of_gc[RBP_SLOT_SIZES]; /* the number from which a refill may fall anywhere again */
	__u64 refilled[RBP_CACHE_BITS / 64]; /* the caches that have had a page since the last collection */
	__u32 window, epoch, tid; /* of the last refill */
	__u32 hand; /* the page to close when all are open */
	struct rbp_open_page pages[RBP_OPEN_PAGES + 1]; /* the last is for the latest object of a run */
	__u64 run_number,
		run_heads[RBP_SLOT_SIZES]; /* at the watchpoint's last hit: its count, and the caches' slots */
};

/* The start of a class. All but the flags stay the same through most of its life, so they tell it from another. */
struct rbp_class_head {
	__u64 flags, words[4];
};

RBP_INLINE __u64 rbp_class_identity(const struct rbp_class_head *head)
{
	const __u64 odd = 0x9e3779b97f4a7c15ULL;

	return ((head->words[0] * odd + head->words[1]) * odd + head->words[2]) * odd + head->words[3];
}

/* Tells objects of different classes apart, without naming them. 0 for a free slot. An imemo has no class. */
RBP_INLINE __u32 rbp_class_key(__u64 flags, __u64 klass, __u64 imemo_mask)
{
	__u64 type = flags & RBP_T_MASK;
	__u64 key = type == RBP_T_IMEMO ? flags & imemo_mask : (klass << 5) + type;

	return type ? key * 0x9e3779b97f4a7c15ULL >> 32 | 1 : 0;
}

/* At a refill the sampled slot is still empty. This tells later what it and the checked slots came to hold. */
struct rbp_contents_record {
	struct rbp_record header; /* with the time of the sample */
	struct rbp_slot slot;
	__u64 table; /* for a Hash: the word at rbp_hash_table_at() */
	__u64 klass, class_identity; /* with any singleton class passed over */
	__u32 checked[RBP_CHECKED_SLOTS]; /* rbp_class_key() of each */
	__u32 is_read; /* else a collection came first, and nothing is known */
};
