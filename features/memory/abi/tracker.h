/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* With --heap: the sampled objects of one process that the collector has yet to find dead. */
#pragma once
#include "cruby/heap.h"

#define RBP_MAX_TRACKED 4096
#define RBP_MAX_TRACKERS 128 /* processes */

struct rbp_tracked {
	__u64 id; /* the time of its sample */
	__u64 object : 56;
	__u64 level : 6; /* it outlasted so many halvings of the table */
	__u64 survived : 1; /* a collection */
	__u64 old : 1; /* only a major collection can free it */
};

struct rbp_tracker {
	struct rbp_page_layout pages;
	__u64 gc_flags, collections; /* addresses */
	__u64 root; /* the address of a variable whose object every collection marks */
	__u32 has_compaction;

	__u32 count;
	__u32 level, hand; /* new objects get one chance in 2^level; the hand brings the others to that level */
	__u32 cursor; /* of the pass in progress */
	__u32 dropped; /* survivors whose fate was missed */
	__u32 dropped_new; /* likewise, of those that had yet to meet a collection */
	__u32 dropped_in_compactions; /* of both */
	__u32 unseen, followed; /* collections whose marks were not read; objects found at a new address */
	__u64 hits, busy_ns; /* of the probe, and its program's time */
	__u64 first_id, last_id;
	__u64 judged_ns; /* when marks were last read */
	__u64 last_major; /* its number among all collections; 0 if none was seen */
	struct rbp_collections seen; /* as of the last pass */
	struct rbp_tracked items[RBP_MAX_TRACKED];
};
