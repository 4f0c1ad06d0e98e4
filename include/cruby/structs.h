/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The structs of Ruby's core objects and tables, from its public headers, st.c and id_table.c. */
#pragma once
#include "cruby/layout.h"

#define RBP_ID_SCOPE_BITS 4
#define RBP_IDS_PER_ARRAY 512 /* in the table of symbols */
#define RBP_STATIC_SYMBOL 0x0c /* the low byte of such a value; the rest is its ID */
#define RBP_GENERIC_IVARS (1 << 10) /* FL_EXIVAR */
#define RBP_SMALL_TABLE 16 /* up to this many entries, an st_table has no bins */
#define RBP_SMALL_HASH 8 /* up to this many entries, a Hash needs no st_table */
#define RBP_STRING_ON_HEAP RBP_USER_FLAG(1) /* RSTRING_NOEMBED */
#define RBP_ARRAY_EMBEDDED RBP_USER_FLAG(1) /* RARRAY_EMBED_FLAG */
#define RBP_HASH_HAS_ST_TABLE RBP_USER_FLAG(3) /* RHASH_ST_TABLE_FLAG */

/* rb_proc_t begins with an rb_block (vm_core.h). One that stands for another Proc has that in place of `self`. */
struct rbp_block {
	__u64 self, ep, code;
	__u32 type;
};

enum {
	RBP_BLOCK_RUBY = 0,
	RBP_BLOCK_PROC = 3,
};

/* The smallest heap slot. */
struct rbp_slot {
	__u64 flags, class, words[3];
};

/* st_table: an array of entries in the order of their insertion, and bins that index it. */
struct rbp_st_table {
	__u8 entry_power, bin_power, size_index;
	__u32 rebuilds;
	__u64 type, count, bins, start, bound, entries;
};

/* A deleted one has a hash of all ones. */
struct rbp_st_entry {
	__u64 hash, key, value;
};

/* An entry of a small Hash. */
struct rbp_pair {
	__u64 key, value;
};

/* rb_id_table: open addressing, by the serial number of an ID. */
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

/* In a Ruby that has shapes, an object has the id of its own in the upper half of its flags. */
RBP_INLINE __u32 rbp_shape_id(__u64 flags)
{
	return flags >> 32;
}

/* The length of the String at `value`, and where its bytes are. */
RBP_INLINE __u64 rbp_string_bytes(const struct rbp_walker_layout *layout, __u64 value, const struct rbp_slot *slot,
				  __u64 *address)
{
	bool on_heap = slot->flags & RBP_STRING_ON_HEAP;

	*address = on_heap ? slot->words[1] : value + layout->string_embedded;
	return on_heap || !layout->string_length_in_flags ? slot->words[0] : slot->flags >> (RBP_USER_SHIFT + 2) & 0x1f;
}

/* Likewise for an Array. */
RBP_INLINE __u64 rbp_array_elements(const struct rbp_walker_layout *layout, __u64 value, const struct rbp_slot *slot,
				    __u64 *address)
{
	bool embedded = slot->flags & RBP_ARRAY_EMBEDDED;

	*address = embedded ? value + 16 : slot->words[2];
	return embedded ? slot->flags >> (RBP_USER_SHIFT + 3) & layout->array_length_mask : slot->words[0];
}

/* Where the Hash at `value` has its st_table or, if it is small, its array (internal/hash.h). */
RBP_INLINE __u64 rbp_hash_table_at(const struct rbp_walker_layout *layout, __u64 value, const struct rbp_slot *slot)
{
	return layout->hashes == RBP_HASH_EMBEDS_TABLE ? value + 24 : slot->words[0];
}

/* Has a plain object with these flags its ivars in its slot? A release has a flag for that, or one for the opposite. */
RBP_INLINE bool rbp_ivars_are_embedded(const struct rbp_walker_layout *layout, __u64 flags)
{
	return (flags & (layout->flag_ivars_embedded | layout->flag_ivars_apart)) == layout->flag_ivars_embedded;
}
