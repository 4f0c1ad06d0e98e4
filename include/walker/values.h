/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads Ruby objects at the moment of a sample. Any value may be garbage: each reader checks, and fails softly. */
#pragma once
#include "walker/tables.h"

#define VALUE_TRUE 0x14
#define VALUE_PAGE_BYTES 4096ULL
#define VALUE_UNSET_IVAR 0x34 /* Qundef, in a Ruby without shapes */
#define VALUE_EMBEDDED_IVARS 3 /* ROBJECT_EMBED_LEN_MAX, likewise */
#define VALUE_BIGNUM_POSITIVE RBP_USER_FLAG(1)
#define VALUE_BIGNUM_EMBEDDED RBP_USER_FLAG(2)

RBP_INLINE __u32 value_type(const struct rbp_walker *walker)
{
	return walker->values.slot.flags & RBP_T_MASK;
}

RBP_INLINE bool value_has_shapes(const struct rbp_walker *walker)
{
	return walker->vm.layout.ivars == RBP_IVARS_BY_SHAPE;
}

/* A read is all or nothing, so one that goes past what is needed must end in the same page. */
RBP_INLINE __u64 value_room(__u64 address, __u64 needed)
{
	return ((address + needed - 1) | (VALUE_PAGE_BYTES - 1)) + 1 - address;
}

RBP_INLINE bool value_load_bytes(struct rbp_walker *walker, __u64 address, __u64 size)
{
	RBP_OPAQUE(size);
	if (size > sizeof(walker->values.slot_words))
		size = sizeof(walker->values.slot_words);
	walker->values.slot_bytes = size;
	return rbp_is_pointer(address) && walker_read(walker, walker->values.slot_words, size, address);
}

/* Loads walker->values.slot. */
RBP_INLINE bool value_load(struct rbp_walker *walker, __u64 value)
{
	__u64 size = sizeof(walker->values.slot);

	return value_load_bytes(walker, value, walker->vm.layout.has_slot_sizes ? value_room(value, size) : size);
}

/*
 * Copies a String or a dynamic Symbol to walker->values.text. Returns its length, one more than fits if it was cut, or
 * 0 for anything else. The bytes after it are arbitrary.
 */
RBP_STEP int rbp_value_text(rbp_walker_ref ref, __u64 value)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !value_load(walker, value))
		return 0;
	const struct rbp_slot *slot = &walker->values.slot;
	if (value_type(walker) == RBP_T_SYMBOL && !value_load(walker, value = slot->words[1]))
		return 0;
	if (value_type(walker) != RBP_T_STRING)
		return 0;

	__u64 address, length = rbp_string_bytes(&walker->vm.layout, value, slot, &address), size = length;
	if (address == value + 16) {
		__builtin_memcpy(walker->values.text, slot->words, 24);
		return length <= 24 ? length : 0;
	}
	if (address == value + 24 && length <= RBP_TEXT_BYTES && 24 + length <= walker->values.slot_bytes) {
		__builtin_memcpy(walker->values.text, walker->values.slot_words + 3, RBP_TEXT_BYTES);
		return length;
	}
	RBP_OPAQUE(size);
	if (size > RBP_TEXT_BYTES)
		size = RBP_TEXT_BYTES;
	return walker_read(walker, walker->values.text, size, address) ? size + (size < length) : 0;
}

/* Copies an Integer from 0 to 2**128 - 1 to walker->values.text, the low word first. */
RBP_STEP int rbp_value_integer(rbp_walker_ref ref, __u64 value)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return false;
	walker->values.text[0] = value & 1 ? value >> 1 : 0;
	walker->values.text[1] = 0;
	if (value & 1)
		return (__s64)value > 0;
	if (!value_load(walker, value) || value_type(walker) != RBP_T_BIGNUM ||
	    !(walker->values.slot.flags & VALUE_BIGNUM_POSITIVE))
		return false;

	/* RBignum (internal/bignum.h) has digits of 32 bits. */
	bool embedded = walker->values.slot.flags & VALUE_BIGNUM_EMBEDDED;
	__u64 digits = embedded ? walker->values.slot.flags >> 15 & 0x1ff : walker->values.slot.words[0];

	RBP_OPAQUE(digits);
	if (digits > 8)
		return false;
	walker->values.text[2] = walker->values.text[3] = 0;
	return walker_read(walker, walker->values.text, 4 * digits,
			   embedded ? value + 16 : walker->values.slot.words[1]) &&
	       !(walker->values.text[2] | walker->values.text[3]);
}

/*
 * Fills walker->values.object with where the ivars of a plain object or a Fiber are. A plain object has them in its
 * slot, or points to them. A Fiber has them in a global table, or in a hidden object that is laid out as a plain one.
 */
RBP_STEP int rbp_value_open(rbp_walker_ref ref, __u64 value)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return false;
	struct rbp_open_object *object = &walker->values.object;
	const struct rbp_slot *slot = &walker->values.slot;

	object->value = 0;
	if (!value_load(walker, value))
		return false;
	__u64 holder = value;
	bool plain = value_type(walker) == RBP_T_OBJECT;
	if (!plain && value_type(walker) != RBP_T_DATA)
		return false;
	if (!plain && walker->vm.layout.data_ivars == RBP_DATA_IVARS_IN_FIELDS_OBJECT) {
		if (!value_load(walker, holder = slot->words[0]) || value_type(walker) != RBP_T_IMEMO)
			return false;
		plain = true;
	}
	object->slot = *slot;
	object->count = ~0U;
	object->copied = 0;
	if (!plain) {
		/* gen_ivtbl (variable.h) is a count and the values, or a table. */
		holder = slot->flags & RBP_GENERIC_IVARS ? rbp_st_lookup(ref, walker->vm.generic_ivars, value) : 0;
		if (!holder || !value_load_bytes(walker, holder, value_room(holder, 8)))
			return false;
		object->count = object->table = walker->values.slot_words[0];
		object->fields = holder + 8;
		object->copied = walker->values.slot_bytes / 8 - 1;
		__builtin_memcpy(object->copy, walker->values.slot_words + 1, sizeof(walker->values.slot_words) - 8);
	} else if (rbp_ivars_are_embedded(&walker->vm.layout, slot->flags)) {
		object->fields = holder + 16;
		object->table = slot->words[0];
		object->count = value_has_shapes(walker) ? ~0U : VALUE_EMBEDDED_IVARS;
		object->copied = walker->values.slot_bytes / 8 - 2;
		__builtin_memcpy(object->copy, walker->values.slot_words + 2, sizeof(walker->values.slot_words) - 16);
	} else if (value_has_shapes(walker)) {
		object->fields = object->table = slot->words[0];
	} else {
		object->count = slot->words[0];
		object->fields = slot->words[1];
	}
	object->value = value;
	return true;
}

RBP_INLINE __u32 value_cached_place(struct rbp_walker *walker, __u64 hash, __u32 ivar)
{
	__u64 tag = rbp_ivar_cache_tag(hash, ivar),
	      place = walker_ivar_cache(walker, rbp_ivar_cache_index(hash, ivar, false)) ^ tag;

	if (place > RBP_PLACE_MASK)
		place = walker_ivar_cache(walker, rbp_ivar_cache_index(hash, ivar, true)) ^ tag;
	return place > RBP_PLACE_MASK ? RBP_PLACE_UNKNOWN : place;
}

/* A shape means the same for ever. A class's address holds for an epoch, as a frame's does. */
RBP_INLINE __u32 value_ivar_place(struct rbp_walker *walker, __u32 ivar)
{
	const struct rbp_walk_record *record = &walker->record;
	const struct rbp_slot *slot = &walker->values.object.slot;

	if (value_has_shapes(walker))
		return value_cached_place(walker, rbp_salted_hash(record->header.target, rbp_shape_id(slot->flags)),
					  ivar);
	__u32 place = value_cached_place(walker, rbp_salted_hash(walker->salts[0], slot->class), ivar);
	return place != RBP_PLACE_UNKNOWN || !walker->salts[1]
		       ? place
		       : value_cached_place(walker, rbp_salted_hash(walker->salts[1], slot->class), ivar);
}

/* A word of the open object's array, or 0. */
RBP_INLINE __u64 value_field(struct rbp_walker *walker, __u64 index)
{
	struct rbp_open_object *object = &walker->values.object;

	RBP_OPAQUE(index);
	if (index >= RBP_FIELDS)
		return walker_word(walker, object->fields + 8 * index);
	if (index >= object->copied) {
		__u64 size = value_room(object->fields, 8 * (index + 1));

		size = size < 8ULL * object->count ? size : 8ULL * object->count;
		RBP_OPAQUE(size);
		if (size > sizeof(object->copy))
			size = sizeof(object->copy);
		object->copied = walker_read(walker, object->copy, size, object->fields) ? size / 8 : 0;
	}
	return index < object->copied ? object->copy[index] : 0;
}

/*
 * Has the open object any ivar from this index on? Without shapes, a class gives out indexes as its objects first set
 * them. An ivar that it lacked when user space looked can have got one only among these.
 */
RBP_STEP int rbp_value_has_more(rbp_walker_ref ref, __u32 index)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || walker->values.object.count <= index)
		return false;
	__u64 *fields = walker->values.more_fields, count = walker->values.object.count - index;

	RBP_OPAQUE(count);
	if (count > 3 * RBP_SMALL_TABLE)
		count = 3 * RBP_SMALL_TABLE;
	if (!walker_read(walker, fields, 8 * count, walker->values.object.fields + 8ULL * index))
		return true;
	for (__u32 i = 0; i < 3 * RBP_SMALL_TABLE && i < count; i++)
		if (fields[i] != VALUE_UNSET_IVAR)
			return true;
	return false;
}

/* 0 if the value has no such instance variable, or it is not known where. */
RBP_STEP __u64 rbp_value_ivar(rbp_walker_ref ref, __u64 value, __u32 ivar)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !value || (walker->values.object.value != value && !rbp_value_open(ref, value)))
		return 0;
	const struct rbp_open_object *object = &walker->values.object;
	__u32 place = value_ivar_place(walker, ivar);
	bool by_class = !value_has_shapes(walker);

	if (by_class && place != RBP_PLACE_UNKNOWN && (place & RBP_PLACE_NOT_YET) &&
	    rbp_value_has_more(ref, place & ~RBP_PLACE_NOT_YET))
		place = RBP_PLACE_UNKNOWN;
	place = walker_learn(walker, ivar, place);
	if (place == RBP_PLACE_UNKNOWN) {
		walker->values.missed = true;
		return 0;
	}
	if (place & RBP_PLACE_IN_TABLE) {
		__u64 id = by_class ? 0 : place & ~RBP_PLACE_IN_TABLE;
		__u64 found =
			id && walker->vm.layout.may_have_ivar_id_tables ? rbp_id_lookup(ref, object->table, id) : 0;

		return found || !id ? found : rbp_st_lookup(ref, object->table, id);
	}
	return place && place <= object->count ? value_field(walker, place - 1) : 0;
}

/* Copies the keys and values of a Hash of up to RBP_SMALL_TABLE entries to walker->values.pairs. Returns their number.
 */
RBP_STEP int rbp_value_pairs(rbp_walker_ref ref, __u64 value)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !value_load(walker, value) || value_type(walker) != RBP_T_HASH)
		return 0;
	bool embedded = walker->vm.layout.hashes == RBP_HASH_EMBEDS_TABLE;
	__u64 table = rbp_hash_table_at(&walker->vm.layout, value, &walker->values.slot);
	__u64 count = walker->values.slot.flags >> 20 & 0xf; /* RHASH_AR_TABLE_BOUND */

	if (walker->values.slot.flags & RBP_HASH_HAS_ST_TABLE) {
		if (!walker_read(walker, &walker->values.table, sizeof(walker->values.table), table))
			return 0;
		count = walker->values.table.bound;
		table = walker->values.table.entries;
	} else if (embedded && count <= RBP_SMALL_HASH &&
		   32 + count * sizeof(*walker->values.pairs) <= walker->values.slot_bytes) {
		/* They came with the slot. */
		__builtin_memcpy(walker->values.pairs, walker->values.slot_words + 4,
				 RBP_SMALL_HASH * sizeof(*walker->values.pairs));
		return count;
	} else if (walker->vm.layout.hashes != RBP_HASH_POINTS_TO_ENTRIES) {
		/* An embedded array begins with a word of hints. */
		table += embedded ? 8 : 0;
		return walker_read(walker, walker->values.pairs, count * sizeof(*walker->values.pairs), table) ? count
													       : 0;
	}
	RBP_OPAQUE(count);
	if (count > RBP_SMALL_TABLE ||
	    !walker_read(walker, walker->values.entries, count * sizeof(*walker->values.entries), table))
		return 0;
	for (int i = 0; i < RBP_SMALL_TABLE; i++) {
		walker->values.pairs[i].key = walker->values.entries[i].key;
		walker->values.pairs[i].value = walker->values.entries[i].value;
	}
	return count;
}
