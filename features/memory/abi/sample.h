/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a walk of the kind RBP_RECORD_ALLOCATION tells besides its stack. */
#pragma once
#include "abi/types.h"

#define RBP_CHECKED_SLOTS 16 /* of a sampled page */

/* Offsets in a page's body of slots that were free at its refill: one from each part, or 0 if that one was not. */
struct rbp_checked_slots {
	__u16 offsets[RBP_CHECKED_SLOTS];
};

enum rbp_sample_kind {
	RBP_SAMPLE_PAGE,
	RBP_SAMPLE_RUN, /* one of a run of objects that are all walked; it has no weight */
	RBP_SAMPLE_BUFFER, /* see buffers.h */
};

struct rbp_memory_sample {
	__u64 object; /* in a run, 0 if it is not known */
	__u64 weight; /* the objects that all the page's slots stand for; or bytes */
	__u64 number; /* its counter, less the excess, as it was allocated */
	__u64 bytes; /* of a buffer */
	struct rbp_checked_slots checked;
	__u8 kind;
	__u8 size; /* its index */
	__u8 after_gc; /* it needed a page only because a collection took the last one away */
	__u8 in_window; /* the probe was there for part of the time only */
	__u8 parallel; /* other Ractors allocate too */
};
