/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The pages of CRuby's heap. They are private to its collector: gc.c, or gc/default/default.c. */
#pragma once
#include "cruby/fixed.h"

/* Where an object's bits are. Its page's body is aligned, and begins with the address of its struct heap_page. */
struct rbp_page_layout {
	__u32 body_bytes;
	__u32 mark_bits, old_bits; /* offsets in heap_page; the second is uncollectible_bits */
	__u32 start; /* the offset of the first slot's address */
};

/* Each bitmap has a bit for every 40 bytes of the body, whatever the size of its slots. */
#define RBP_BASE_SLOT_BYTES 40

RBP_INLINE __u64 rbp_page_body(const struct rbp_page_layout *layout, __u64 object)
{
	return object & -(__u64)layout->body_bytes;
}

RBP_INLINE __u32 rbp_page_bit(const struct rbp_page_layout *layout, __u64 object)
{
	return (__u32)(object - rbp_page_body(layout, object)) / RBP_BASE_SLOT_BYTES;
}

/* objspace->profile has these side by side. */
struct rbp_collections {
	__u64 minor, major, compactions;
};
