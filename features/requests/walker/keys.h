/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds the values of some known keys in a Hash, such as a Rack env.
 *
 * Ruby's own way needs a hash function with a secret seed, so this goes over the entries instead. To read every key
 * would cost more than all the rest of a request. But an entry has its key's hash beside it, which stays the same for
 * as long as the process lives. So each key is read once, and what it turned out to be is remembered by that hash.
 */
#pragma once
#include "features/requests/abi/records.h"
#include "walker/feature.h"

#define KEYS_MAX_CHUNKS 32 /* of RBP_SMALL_TABLE entries */
#define KEYS_MEANING_MASK 31ULL

#define RBP_HASH_KEY_BIT(name) (1U << RBP_HASH_KEY_##name)

/* Where the meaning of the key with this hash is remembered, in the low bits of the hash; NULL for nowhere. */
RBP_INLINE __u64 *keys_memory(__u64 hash);

/* An Array's element, or 0. */
RBP_STEP __u64 rbp_keys_element(rbp_walker_ref ref, __u64 array, __u64 index)
{
	struct rbp_walker *walker = walker_at(ref);
	__u64 first;

	if (!walker || !value_load(walker, array) || value_type(walker) != RBP_T_ARRAY ||
	    rbp_array_elements(&walker->vm.layout, array, &walker->values.slot, &first) <= index)
		return 0;
	return walker_word(walker, first + 8 * index);
}

/* The String of a static Symbol that is no operator. */
RBP_INLINE __u64 keys_symbol_name(struct rbp_walker *walker, rbp_walker_ref ref, __u64 symbol)
{
	__u64 serial = symbol >> 8 >> RBP_ID_SCOPE_BITS, ids = walker_word(walker, walker->vm.requests.symbol_ids);

	return rbp_keys_element(ref, rbp_keys_element(ref, ids, serial / RBP_IDS_PER_ARRAY),
				serial % RBP_IDS_PER_ARRAY * 2);
}

/* An enum rbp_hash_key, or -1 if the key could not be read. Inline, as most kernels allow eight calls in depth. */
RBP_INLINE int keys_read(struct rbp_walker *walker, rbp_walker_ref ref, __u64 key)
{
	__u64 length = (__u32)rbp_value_text(ref, (key & 0xff) == RBP_STATIC_SYMBOL ? keys_symbol_name(walker, ref, key)
										    : key);

	if (!length)
		return -1;
	RBP_OPAQUE(length);
	if (length > 8ULL * RBP_HASH_KEY_WORDS)
		return RBP_OTHER_KEY;
	__builtin_memset((char *)walker->values.text + length, 0, 8ULL * RBP_HASH_KEY_WORDS);
	__u64 hash = rbp_key_hash(&walker->vm, walker->values.text);

	for (int meaning = 0; meaning < RBP_OTHER_KEY; meaning++)
		if (walker->vm.requests.keys[meaning] == hash)
			return meaning;
	return RBP_OTHER_KEY;
}

/* Notes the value if the key is a known one. `hash` is 0 in a small Hash, which keeps none. */
RBP_STEP int rbp_keys_take(rbp_walker_ref ref, __u64 hash, __u64 key, __u64 value)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || hash == ~0ULL)
		return 0;
	if (!hash && (key & 0xff) == RBP_STATIC_SYMBOL)
		hash = rbp_salted_hash(walker->record.header.target, key);
	__u64 *memory = hash ? keys_memory(hash) : 0, meaning = memory ? *memory ^ (hash & ~KEYS_MEANING_MASK) : ~0ULL;

	if (meaning > KEYS_MEANING_MASK) {
		int read = keys_read(walker, ref, key);

		if (read < 0)
			return 0;
		meaning = read & KEYS_MEANING_MASK;
		if (memory)
			*memory = (hash & ~KEYS_MEANING_MASK) | meaning;
	}
	if (meaning >= RBP_OTHER_KEY || value == walker->vm.requests.nil)
		return 0;
	walker->requests.values[meaning & KEYS_MEANING_MASK] = value;
	walker->requests.found |= 1U << meaning;
	if (meaning <= RBP_HASH_KEY_GRAPE_ARGUMENTS && walker->requests.route == RBP_OTHER_KEY)
		walker->requests.route = meaning;
	return 0;
}

/* Takes up to RBP_SMALL_TABLE entries that come before the index `end`, the last first. */
RBP_STEP int rbp_keys_take_chunk(rbp_walker_ref ref, __u64 entries, __u64 end)
{
	struct rbp_walker *walker = walker_at(ref);
	__u64 count = end;

	RBP_OPAQUE(count);
	if (count > RBP_SMALL_TABLE)
		count = RBP_SMALL_TABLE;
	if (!walker || !walker_read(walker, walker->values.entries, count * sizeof(struct rbp_st_entry),
				    entries + (end - count) * sizeof(struct rbp_st_entry)))
		return false;
	for (__u64 i = RBP_SMALL_TABLE; i--;)
		if (i < end)
			rbp_keys_take(ref, walker->values.entries[i].hash, walker->values.entries[i].key,
				      walker->values.entries[i].value);
	return true;
}

/*
 * Fills walker->requests.values, and returns the bits of the keys that it found. It goes from the entry that was added
 * last, and may stop once it has all the keys of `enough`.
 */
RBP_STEP int rbp_keys_search(rbp_walker_ref ref, __u64 hash, __u32 enough)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	struct rbp_requests_scratch *scratch = &walker->requests;
	const struct rbp_st_table *table = &walker->values.table;

	__builtin_memset(scratch->values, 0, 8ULL * RBP_OTHER_KEY);
	scratch->found = 0;
	scratch->route = RBP_OTHER_KEY;
	if (!value_load(walker, hash) || value_type(walker) != RBP_T_HASH)
		return 0;
	if (!(walker->values.slot.flags & RBP_HASH_HAS_ST_TABLE)) {
		int count = rbp_value_pairs(ref, hash);

		for (int i = 0; i < RBP_SMALL_HASH && i < count; i++)
			rbp_keys_take(ref, 0, walker->values.pairs[i].key, walker->values.pairs[i].value);
		return scratch->found;
	}
	if (!walker_read(walker, &walker->values.table, sizeof(*table),
			 rbp_hash_table_at(&walker->vm.layout, hash, &walker->values.slot)))
		return 0;
	__s64 end = table->bound;

	for (int i = 0; i < KEYS_MAX_CHUNKS && end > 0 && (enough & ~scratch->found); i++, end -= RBP_SMALL_TABLE)
		if (!rbp_keys_take_chunk(ref, table->entries, end))
			break;
	return scratch->found;
}
