/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Looks an integer up in CRuby's two kinds of hash table. Both give 0 for a key that is not there. */
#pragma once
#include "walker/walker.h"

/* Neighbouring addresses hash alike, so one key in a thousand takes over a dozen probes. */
#define TABLE_MAX_PROBES 64

/* The search was given up. The key may be there, so the sample must not pass for one without it. */
RBP_INLINE __u64 table_undecided(struct rbp_walker *walker)
{
	walker->values.missed = true;
	return 0;
}

RBP_STEP __u64 rbp_st_lookup(rbp_walker_ref ref, __u64 address, __u64 key)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !walker_read(walker, &walker->values.table, sizeof(walker->values.table), address))
		return 0;
	const struct rbp_st_table *table = &walker->values.table;
	struct rbp_st_entry *entries = walker->values.entries;

	if (!table->bins) {
		__u64 count = table->bound;

		RBP_OPAQUE(count);
		if (count > RBP_SMALL_TABLE || !walker_read(walker, entries, count * sizeof(*entries), table->entries))
			return 0;
		for (__u32 i = 0; i < RBP_SMALL_TABLE && i < table->bound; i++)
			if (entries[i].key == key && entries[i].hash != ~0ULL)
				return entries[i].value;
		return 0;
	}

	/* st_numhash() and secondary_hash() (st.c). A bin holds 0 if empty, 1 if deleted, else an index plus two. */
	__u64 perturb = (key >> 11 | key << 3) ^ key >> 3, bin = perturb;
	for (int i = 0; i < TABLE_MAX_PROBES; i++, perturb >>= 11, bin = 5 * bin + perturb + 1) {
		bin &= (1ULL << (table->bin_power & 63)) - 1;
		__u64 index = 0, width = 1ULL << (table->size_index & 3);

		RBP_OPAQUE(width);
		if (width > sizeof(index) || !walker_read(walker, &index, width, table->bins + bin * width) || !index)
			return 0;
		if (index > 1 &&
		    walker_read(walker, entries, sizeof(*entries), table->entries + (index - 2) * sizeof(*entries)) &&
		    entries->key == key && entries->hash != ~0ULL)
			return entries->value;
	}
	return table_undecided(walker);
}

RBP_STEP __u64 rbp_id_lookup(rbp_walker_ref ref, __u64 address, __u64 id)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_id_table table;
	struct rbp_id_item item;

	if (!walker || !walker_read(walker, &table, sizeof(table), address) || !rbp_id_table_is_sound(&table))
		return 0;
	for (__u32 step = 1, serial = id >> RBP_ID_SCOPE_BITS, at = serial; step <= TABLE_MAX_PROBES; at += step++) {
		if (!walker_read(walker, &item, sizeof(item), table.items + sizeof(item) * (at & (table.capacity - 1))))
			return 0;
		if (item.serial == serial)
			return item.value;
		if (!item.collided)
			return 0;
	}
	return table_undecided(walker);
}
