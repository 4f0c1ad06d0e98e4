#include "base/pool.h"

#include <string.h>

#include "base/table.h"

#define BLOCK_SIZE ((size_t)64 << 10)

static uint32_t *slot_of(const struct rbp_pool *pool, const struct rbp_pool_item *wanted)
{
	for (uint32_t i = wanted->hash;; i++) {
		uint32_t *slot = &pool->slots[i & (pool->slot_count - 1)];

		if (!*slot)
			return slot;
		const struct rbp_pool_item *item = rbp_pool_at(pool, *slot - 1);
		if (item->hash == wanted->hash && item->size == wanted->size &&
		    (!item->size || memcmp(item->bytes, wanted->bytes, item->size) == 0))
			return slot;
	}
}

static void grow(struct rbp_pool *pool)
{
	free(pool->slots);
	pool->slot_count = pool->slot_count ? 2 * pool->slot_count : 64;
	pool->slots = rbp_alloc(pool->slot_count, sizeof(*pool->slots));
	for (uint32_t id = 0; id < pool->entries.count; id++)
		*slot_of(pool, rbp_pool_at(pool, id)) = id + 1;
}

static const void *store(struct rbp_pool *pool, const void *bytes, size_t size)
{
	size_t needed = (size + 8) & ~(size_t)7;

	if (needed > pool->spare_size) {
		pool->spare_size = RBP_MAX(needed, BLOCK_SIZE);
		pool->spare = rbp_alloc(1, pool->spare_size);
		RBP_VEC_PUSH(&pool->blocks, pool->spare);
	}
	char *copy = pool->spare;
	if (size)
		memcpy(copy, bytes, size);
	pool->spare += needed;
	pool->spare_size -= needed;
	pool->bytes += needed;
	return copy;
}

uint32_t rbp_pool_add(struct rbp_pool *pool, const void *bytes, size_t size)
{
	struct rbp_pool_item item = { bytes, size, rbp_hash(bytes, size) };

	if (2 * pool->entries.count >= pool->slot_count)
		grow(pool);
	uint32_t *slot = slot_of(pool, &item);
	if (!*slot) {
		item.bytes = store(pool, bytes, size);
		RBP_VEC_PUSH(&pool->entries, item);
		*slot = pool->entries.count;
	}
	return *slot - 1;
}

bool rbp_pool_find(const struct rbp_pool *pool, const void *bytes, size_t size, uint32_t *id)
{
	struct rbp_pool_item item = { bytes, size, rbp_hash(bytes, size) };
	uint32_t found = pool->slot_count ? *slot_of(pool, &item) : 0;

	if (found)
		*id = found - 1;
	return found;
}

void rbp_pool_clear(struct rbp_pool *pool)
{
	RBP_VEC_EACH(block, &pool->blocks)
		free(*block);
	RBP_VEC_FREE(&pool->blocks);
	RBP_VEC_FREE(&pool->entries);
	free(pool->slots);
	*pool = (struct rbp_pool){ 0 };
}
