#include "base/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
	const void *random = (const void *)getauxval(AT_RANDOM);

	if (random)
		memcpy(&seed, random, sizeof(seed));
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	__uint128_t product = (__uint128_t)(hash ^ word) * 0x9e3779b97f4a7c15ULL;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t rbp_hash(const void *bytes, size_t size)
{
	const unsigned char *at = bytes;
	uint64_t hash = seed + size, word;

	for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return mix(hash, word);
}

uint64_t rbp_stable_hash(uint64_t before, const char *text)
{
	uint64_t hash = mix(before, 0xcbf29ce484222325ULL);

	for (; *text; text++)
		hash = mix(hash, (unsigned char)*text);
	return hash;
}

static uint32_t slot_mask(const struct rbp_table *table)
{
	return 2 * table->capacity - 1;
}

/* With a constant size the comparison is inlined, and these two are those of every frame of every sample. */
static bool same_key(const void *a, const void *b, size_t size)
{
	return size == 8 ? memcmp(a, b, 8) == 0 : size == 16 ? memcmp(a, b, 16) == 0 : memcmp(a, b, size) == 0;
}

static uint32_t hash_at(const struct rbp_table *table, uint32_t index)
{
	return rbp_hash(rbp_table_at(table, index), table->key_size);
}

static uint32_t index_in(const struct rbp_table *table, uint32_t slot)
{
	return (slot & slot_mask(table)) - 1;
}

/* The slot that holds the key, or NULL. */
static uint32_t *slot_of(const struct rbp_table *table, const void *key, uint32_t hash)
{
	for (uint32_t i = hash; table->count && table->slots[i & slot_mask(table)]; i++) {
		uint32_t *slot = &table->slots[i & slot_mask(table)];

		if (rbp_slot_may_hold(*slot, slot_mask(table), hash) &&
		    same_key(rbp_table_at(table, index_in(table, *slot)), key, table->key_size))
			return slot;
	}
	return NULL;
}

static void grow(struct rbp_table *table)
{
	table->capacity = table->capacity ? 2 * table->capacity : 4;
	table->entries = rbp_realloc(table->entries, table->capacity, table->entry_size);
	free(table->slots);
	table->slots = rbp_alloc(2 * (size_t)table->capacity, sizeof(*table->slots));
	for (uint32_t i = 0; i < table->count; i++)
		rbp_slot_fill(table->slots, slot_mask(table), hash_at(table, i), i);
}

void *rbp_table_find(const struct rbp_table *table, const void *key)
{
	const uint32_t *slot = table->count ? slot_of(table, key, rbp_hash(key, table->key_size)) : NULL;

	return slot ? rbp_table_at(table, index_in(table, *slot)) : NULL;
}

void *rbp_table_get(struct rbp_table *table, const void *key, bool *added)
{
	uint32_t hash = rbp_hash(key, table->key_size);
	const uint32_t *slot = slot_of(table, key, hash);

	if (added)
		*added = !slot;
	if (slot)
		return rbp_table_at(table, index_in(table, *slot));
	if (table->count == table->capacity)
		grow(table);
	rbp_slot_fill(table->slots, slot_mask(table), hash, table->count);
	void *entry = rbp_table_at(table, table->count++);

	memset(entry, 0, table->entry_size);
	return memcpy(entry, key, table->key_size);
}

void rbp_table_prefetch(const struct rbp_table *table, const void *key)
{
	if (table->count)
		__builtin_prefetch(&table->slots[rbp_hash(key, table->key_size) & slot_mask(table)]);
}

void rbp_table_remove(struct rbp_table *table, const void *key)
{
	uint32_t *slot = slot_of(table, key, rbp_hash(key, table->key_size));

	if (!slot)
		return;
	uint32_t removed = index_in(table, *slot), last = table->count - 1;

	/* Linear probing allows no hole: place the rest of the run again. */
	*slot = 0;
	for (uint32_t i = slot - table->slots + 1; table->slots[i & slot_mask(table)]; i++) {
		uint32_t moved = index_in(table, table->slots[i & slot_mask(table)]);

		table->slots[i & slot_mask(table)] = 0;
		rbp_slot_fill(table->slots, slot_mask(table), hash_at(table, moved), moved);
	}
	/* The entries allow none either: the last one moves, and its slot gets the new index. */
	if (removed != last) {
		*slot_of(table, rbp_table_at(table, last), hash_at(table, last)) -= last - removed;
		memcpy(rbp_table_at(table, removed), rbp_table_at(table, last), table->entry_size);
	}
	table->count--;
}

struct rbp_table rbp_table_copy(const struct rbp_table *table)
{
	struct rbp_table copy = *table;

	if (!table->capacity)
		return copy;
	copy.entries = rbp_realloc(NULL, table->capacity, table->entry_size);
	copy.slots = rbp_realloc(NULL, 2 * (size_t)table->capacity, sizeof(*table->slots));
	memcpy(copy.entries, table->entries, (size_t)table->count * table->entry_size);
	memcpy(copy.slots, table->slots, 2 * (size_t)table->capacity * sizeof(*table->slots));
	return copy;
}

void rbp_table_clear(struct rbp_table *table)
{
	free(table->entries);
	free(table->slots);
	*table = (struct rbp_table){ .key_size = table->key_size, .entry_size = table->entry_size };
}
