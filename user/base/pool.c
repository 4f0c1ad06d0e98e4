#include "base/pool.h"

#include <string.h>

#include "base/table.h"

#define BLOCK_SIZE ((size_t)64 << 10)

/* The slots are as a table's: see rbp_slot_fill(). */
static bool find(const struct rbp_pool *pool, const struct rbp_pool_item *wanted, uint32_t *id)
{
	uint32_t mask = pool->slot_count - 1;

	for (uint32_t i = wanted->hash, slot; pool->slots && (slot = pool->slots[i & mask]); i++) {
		const struct rbp_pool_item *item = rbp_pool_at(pool, (slot & mask) - 1);

		if (rbp_slot_may_hold(slot, mask, wanted->hash) && item->size == wanted->size &&
		    (!item->size || memcmp(item->bytes, wanted->bytes, item->size) == 0)) {
			*id = (slot & mask) - 1;
			return true;
		}
	}
	return false;
}

static void grow(struct rbp_pool *pool)
{
	free(pool->slots);
	pool->slot_count = pool->slot_count ? 2 * pool->slot_count : 64;
	pool->slots = rbp_alloc(pool->slot_count, sizeof(*pool->slots));
	for (uint32_t id = 0; id < pool->entries.count; id++)
		rbp_slot_fill(pool->slots, pool->slot_count - 1, rbp_pool_at(pool, id)->hash, id);
}

static const void *store(struct rbp_pool *pool, const void *bytes, size_t size)
{
	size_t needed = (size + 8) & ~(size_t)7; /* with a NUL, and up to a multiple of 8 */

	if (needed > pool->spare_size) {
		pool->spare_size = RBP_MAX(needed, RBP_MAX(BLOCK_SIZE, pool->bytes / 4));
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
	struct rbp_pool_item item = { .bytes = bytes, .size = size, .hash = rbp_hash(bytes, size) };
	uint32_t id = pool->entries.count;

	if (find(pool, &item, &id))
		return id;
	if (2 * pool->entries.count >= pool->slot_count)
		grow(pool);
	item.bytes = store(pool, bytes, size);
	RBP_VEC_PUSH(&pool->entries, item);
	rbp_slot_fill(pool->slots, pool->slot_count - 1, item.hash, id);
	return id;
}

bool rbp_pool_find(const struct rbp_pool *pool, const void *bytes, size_t size, uint32_t *id)
{
	return find(pool, &(struct rbp_pool_item){ .bytes = bytes, .size = size, .hash = rbp_hash(bytes, size) }, id);
}

void rbp_pool_prefetch(const struct rbp_pool *pool, const void *bytes, size_t size)
{
	if (pool->slots)
		__builtin_prefetch(&pool->slots[rbp_hash(bytes, size) & (pool->slot_count - 1)]);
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
