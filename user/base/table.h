/*
 * A hash table of fixed-size entries, stored densely in the order they were added. An entry is a struct that begins
 * with its key; keys are compared as bytes, so they must have no padding. Adding or removing may move entries.
 */
#pragma once
#include "base/util.h"

struct rbp_table {
	uint32_t key_size, entry_size;
	uint32_t count, capacity;
	char *entries;
	uint32_t *slots; /* see rbp_slot_fill(); there are 2 * capacity */
};

/* An empty table of `type`, whose first member is `key`. */
#define RBP_TABLE(type, key) ((struct rbp_table){ .key_size = sizeof(((type *)0)->key), .entry_size = sizeof(type) })
/* An empty table whose entries are only their keys. */
#define RBP_SET(type) ((struct rbp_table){ .key_size = sizeof(type), .entry_size = sizeof(type) })

#define RBP_TABLE_EACH(type, entry, table) \
	for (type *entry = (type *)(table)->entries; entry && entry < (type *)(table)->entries + (table)->count; \
	     entry++)

void *rbp_table_find(const struct rbp_table *table, const void *key);
/* Finds the entry, or adds one that is zero but for its key. `added` may be NULL. */
__attribute__((returns_nonnull)) void *rbp_table_get(struct rbp_table *table, const void *key, bool *added);
/* Says that the key will soon be looked for, so that the waits for memory of several can overlap. */
void rbp_table_prefetch(const struct rbp_table *table, const void *key);
/* The last entry takes the removed one's place. */
void rbp_table_remove(struct rbp_table *table, const void *key);
struct rbp_table rbp_table_copy(const struct rbp_table *table);
/* Frees the memory and leaves the table empty and usable. */
void rbp_table_clear(struct rbp_table *table);

static inline void *rbp_table_at(const struct rbp_table *table, uint32_t index)
{
	return table->entries + (size_t)index * table->entry_size;
}

static inline uint32_t rbp_table_index(const struct rbp_table *table, const void *entry)
{
	return ((const char *)entry - table->entries) / table->entry_size;
}

/* Seeded at random for each run, so that input cannot be made to collide. */
uint64_t rbp_hash(const void *bytes, size_t size);

/* For ids that are stored: the same in every run. `before` is 0, or the hash of what comes before the text. */
uint64_t rbp_stable_hash(uint64_t before, const char *text);

/*
 * Takes the first empty slot from the hash's own on. A full slot has the index + 1 under the mask and the rest of the
 * hash above it, so that a search passes other entries without fetching them.
 */
static inline void rbp_slot_fill(uint32_t *slots, uint32_t mask, uint32_t hash, uint32_t index)
{
	uint32_t at = hash;

	while (slots[at & mask])
		at++;
	slots[at & mask] = (hash & ~mask) | (index + 1);
}

/* Whether a full slot has the upper bits of this hash. */
static inline bool rbp_slot_may_hold(uint32_t slot, uint32_t mask, uint32_t hash)
{
	return (slot ^ hash) <= mask;
}
