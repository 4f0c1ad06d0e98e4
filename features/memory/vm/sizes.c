/* The rules are those of rb_str_memsize(), rb_ary_memsize() and st_memsize(). */
#include "features/memory/vm/sizes.h"

#include <string.h>

#include "ruby/heap/pages.h"

#define STRING_STATIC RBP_USER_FLAG(18) /* STR_NOFREE */
#define MAX_POWER 36
#define MAX_BUFFER_BYTES (1ULL << 40)

static bool is_shared(const struct rbp_ruby *ruby, const struct rbp_slot *slot)
{
	return slot->flags & ruby->layout.flag_shared;
}

static uint64_t string_bytes(const struct rbp_ruby *ruby, const struct rbp_slot *slot)
{
	if ((slot->flags & (RBP_STRING_ON_HEAP | STRING_STATIC)) != RBP_STRING_ON_HEAP || is_shared(ruby, slot))
		return 0;
	return slot->words[2] + 1;
}

/* An array that lends its buffer to others counts them where it had its capacity. */
static uint64_t array_bytes(const struct rbp_ruby *ruby, const struct rbp_slot *slot)
{
	return (slot->flags & RBP_ARRAY_EMBEDDED) || is_shared(ruby, slot)
		       ? 0
		       : 8 * RBP_MAX(slot->words[0], slot->words[1]);
}

/* Of its two blocks, those under `limit`. `head` is an st_table's first word. */
static uint64_t st_bytes(uint64_t head, uint64_t limit)
{
	struct rbp_st_table table;

	memcpy(&table, &head, sizeof(head));
	if (!head || table.entry_power > MAX_POWER || table.bin_power > MAX_POWER || table.size_index > 3)
		return 0;
	uint64_t entries = sizeof(struct rbp_st_entry) << table.entry_power;
	uint64_t bins = 1ULL << table.entry_power > RBP_SMALL_TABLE ? 1ULL << (table.bin_power + table.size_index) : 0;

	return (entries < limit ? entries : 0) + (bins < limit ? bins : 0);
}

static uint64_t hash_bytes(const struct rbp_ruby *ruby, const struct rbp_slot *slot, uint64_t table, uint64_t limit)
{
	bool large = slot->flags & RBP_HASH_HAS_ST_TABLE;

	if (ruby->layout.hashes == RBP_HASH_EMBEDS_TABLE)
		return large ? st_bytes(table, limit) : 0;
	if (!slot->words[0])
		return 0;
	if (large)
		return sizeof(struct rbp_st_table) + st_bytes(table, limit);
	return RBP_SMALL_HASH * (ruby->layout.hashes == RBP_HASH_POINTS_TO_PAIRS ? sizeof(struct rbp_pair)
										 : sizeof(struct rbp_st_entry));
}

static uint64_t buffer_bytes(const struct rbp_ruby *ruby, const struct rbp_slot *slot, uint64_t table, uint64_t limit)
{
	uint32_t type = slot->flags & RBP_T_MASK;
	uint64_t bytes = type == RBP_T_STRING  ? string_bytes(ruby, slot)
			 : type == RBP_T_ARRAY ? array_bytes(ruby, slot)
					       : 0;

	return type == RBP_T_HASH ? hash_bytes(ruby, slot, table, limit) : bytes < limit ? bytes : 0;
}

uint64_t rbp_small_buffer_bytes(const struct rbp_ruby *ruby, const struct rbp_contents_record *contents, uint64_t limit)
{
	return buffer_bytes(ruby, &contents->slot, contents->table, limit);
}

uint64_t rbp_object_bytes(const struct rbp_ruby *ruby, uint64_t object)
{
	struct rbp_page page;
	struct rbp_slot slot;

	if (!rbp_page_of(ruby, object, &page) || !rbp_ruby_read(ruby, object, &slot, sizeof(slot)))
		return 0;
	uint32_t type = slot.flags & RBP_T_MASK;
	uint64_t table =
		type == RBP_T_HASH ? rbp_ruby_word(ruby, rbp_hash_table_at(&ruby->vm.layout, object, &slot)) : 0;
	uint64_t buffer = buffer_bytes(ruby, &slot, table, UINT64_MAX);

	return !type || type == RBP_T_MOVED || buffer > MAX_BUFFER_BYTES ? 0 : page.slot_bytes + buffer;
}
