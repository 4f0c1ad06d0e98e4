/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The structs of Ruby's core objects and tables, from its public headers, st.c, id_table.c and cont.c. */
#pragma once
#include "cruby/layout.h"

#define RBP_ID_SCOPE_BITS 4
#define RBP_STATIC_SYMBOL 0x0c /* the low byte of such a value; the rest is its ID */
#define RBP_GENERIC_IVARS (1 << 10) /* FL_EXIVAR */
#define RBP_SMALL_TABLE 16 /* up to this many entries, an st_table has no bins */

/* The smallest heap slot. */
struct rbp_slot {
	__u64 flags, class, words[3];
};

struct rbp_st_table {
	__u8 entry_power, bin_power, size_index;
	__u32 rebuilds;
	__u64 type, count, bins, start, bound, entries;
};

/* A deleted one has a hash of all ones. */
struct rbp_st_entry {
	__u64 hash, key, value;
};

struct rbp_pair {
	__u64 key, value;
};

struct rbp_id_table {
	__u32 capacity, count, used;
	__u64 items;
};

struct rbp_id_item {
	__u32 serial, collided;
	__u64 value;
};

RBP_INLINE bool rbp_id_table_is_sound(const struct rbp_id_table *table)
{
	return table->capacity && !(table->capacity & (table->capacity - 1)) && table->count <= table->used &&
	       table->used <= table->capacity;
}

/* The length of the String at `value`, and where its bytes are. */
RBP_INLINE __u64 rbp_string_bytes(const struct rbp_layout *layout, __u64 value, const struct rbp_slot *slot,
				  __u64 *address)
{
	bool on_heap = slot->flags & 1 << 13, has_length = layout->ruby >= RBP_RUBY(3, 2, 0);

	*address = on_heap ? slot->words[1] : value + (has_length ? 24 : 16);
	return on_heap || has_length ? slot->words[0] : slot->flags >> 14 & 0x1f;
}

/* Likewise for an Array. */
RBP_INLINE __u64 rbp_array_elements(const struct rbp_layout *layout, __u64 value, const struct rbp_slot *slot,
				    __u64 *address)
{
	bool embedded = slot->flags & 1 << 13;

	*address = embedded ? value + 16 : slot->words[2];
	return embedded ? slot->flags >> 15 & (layout->ruby >= RBP_RUBY(3, 2, 0) ? 0x7f : 0x3) : slot->words[0];
}

/* Where rb_fiber_t has its Fiber, which is 0 until someone asks for it. */
RBP_INLINE __u32 rbp_fiber_self_at(const struct rbp_layout *layout)
{
	return layout->ruby >= RBP_RUBY(2, 7, 0) ? 16 : 8;
}
