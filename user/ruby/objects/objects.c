#include "ruby/objects/objects.h"

#include "base/text.h"

#define MAX_ENTRIES 4096
#define MAX_PROBES 256
#define MAX_DATA_BYTES ((uint64_t)16 << 20) /* of all segments together */

bool rbp_slot_read(const struct rbp_ruby *ruby, uint64_t value, uint64_t type, struct rbp_slot *slot)
{
	return rbp_is_pointer(value) && rbp_ruby_read(ruby, value, slot, sizeof(*slot)) &&
	       (slot->flags & RBP_T_MASK) == type;
}

uint64_t rbp_object_flags(const struct rbp_ruby *ruby, uint64_t value)
{
	return rbp_is_pointer(value) ? rbp_ruby_word(ruby, value) : 0;
}

char *rbp_bytes_text(const void *bytes, size_t length, size_t limit)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_text_utf8(bytes, RBP_MIN(length, limit));

	return length > limit ? rbp_format("%s...", text) : RBP_TAKE(text);
}

char *rbp_string_read(const struct rbp_ruby *ruby, uint64_t value)
{
	char bytes[RBP_MAX_NAME_BYTES];
	struct rbp_slot slot;

	if (!rbp_slot_read(ruby, value, RBP_T_STRING, &slot))
		return NULL;
	__u64 address, length = rbp_string_bytes(&ruby->vm.layout, value, &slot, &address);
	size_t kept = RBP_MIN(length, sizeof(bytes));
	if (length > INT32_MAX || (kept && !rbp_ruby_read(ruby, address, bytes, kept)))
		return NULL;
	return rbp_bytes_text(bytes, length, sizeof(bytes));
}

uint64_t rbp_array_at(const struct rbp_ruby *ruby, uint64_t value, uint64_t index)
{
	struct rbp_slot slot;

	if (!rbp_slot_read(ruby, value, RBP_T_ARRAY, &slot))
		return 0;
	__u64 first, length = rbp_array_elements(&ruby->vm.layout, value, &slot, &first);
	return index < length ? rbp_ruby_word(ruby, first + 8 * index) : 0;
}

/* The second word of RTypedData is `typed_flag`, or `type` in a release that has no such field. */
static bool is_embedded_data(const struct rbp_layout *layout, const struct rbp_slot *slot)
{
	switch (layout->data_embedding) {
	case RBP_DATA_EMBEDDED_BY_TYPED_FLAG:
		return slot->words[1] == 3;
	case RBP_DATA_EMBEDDED_BY_TYPE_BIT:
		return slot->words[1] & 1;
	case RBP_DATA_NEVER_EMBEDDED:
		break;
	}
	return false;
}

uint64_t rbp_data_struct(const struct rbp_ruby *ruby, uint64_t value)
{
	struct rbp_slot slot;

	if (!rbp_slot_read(ruby, value, RBP_T_DATA, &slot))
		return 0;
	if (is_embedded_data(&ruby->layout, &slot))
		return value + ruby->layout.data_pointer;
	return ruby->layout.data_pointer + 8 <= sizeof(slot) ? rbp_word_in(&slot, ruby->layout.data_pointer)
							     : rbp_ruby_word(ruby, value + ruby->layout.data_pointer);
}

static void add_id_items(const struct rbp_ruby *ruby, const struct rbp_id_table *table, rbp_pairs *pairs)
{
	RBP_CLEANUP(rbp_free) struct rbp_id_item *items = rbp_alloc(table->capacity, sizeof(*items));

	if (!rbp_ruby_read(ruby, table->items, items, table->capacity * sizeof(*items)))
		return;
	/* The table keeps no scope, and an ID's name does not depend on it. */
	for (uint32_t i = 0; i < table->capacity; i++)
		if (items[i].serial)
			RBP_VEC_PUSH(pairs, { (uint64_t)items[i].serial << RBP_ID_SCOPE_BITS, items[i].value });
}

static void add_st_entries(const struct rbp_ruby *ruby, const struct rbp_st_table *table, rbp_pairs *pairs)
{
	RBP_CLEANUP(rbp_free) struct rbp_st_entry *entries = rbp_alloc(table->bound, sizeof(*entries));

	if (!rbp_ruby_read(ruby, table->entries, entries, table->bound * sizeof(*entries)))
		return;
	for (uint64_t i = table->start; i < table->bound; i++)
		if (entries[i].hash != UINT64_MAX)
			RBP_VEC_PUSH(pairs, { entries[i].key, entries[i].value });
}

void rbp_id_entries(const struct rbp_ruby *ruby, uint64_t table, rbp_pairs *pairs)
{
	rbp_id_entries_up_to(ruby, table, MAX_ENTRIES, pairs);
}

void rbp_id_entries_up_to(const struct rbp_ruby *ruby, uint64_t table, uint32_t limit, rbp_pairs *pairs)
{
	struct rbp_id_table by_id;
	struct rbp_st_table st;

	/* An st_table has a pointer where the other has a small count. */
	if (rbp_ruby_read(ruby, table, &by_id, sizeof(by_id)) && rbp_id_table_is_sound(&by_id) &&
	    by_id.capacity <= limit)
		add_id_items(ruby, &by_id, pairs);
	else if (rbp_ruby_read(ruby, table, &st, sizeof(st)) && st.bound <= limit)
		add_st_entries(ruby, &st, pairs);
}

uint64_t rbp_id_table_get(const struct rbp_ruby *ruby, uint64_t table, uint64_t id)
{
	uint32_t serial = rbp_id_serial(&ruby->layout, id);
	struct rbp_id_table by_id;
	struct rbp_id_item item = { .collided = true };

	if (!rbp_ruby_read(ruby, table, &by_id, sizeof(by_id)) || !rbp_id_table_is_sound(&by_id))
		return 0;
	for (uint32_t step = 1, at = serial; step <= MAX_PROBES && item.collided; at += step++) {
		if (!rbp_ruby_read(ruby, by_id.items + sizeof(item) * (at & (by_id.capacity - 1)), &item, sizeof(item)))
			break;
		if (item.serial == serial)
			return item.value;
	}
	return 0;
}

uint64_t rbp_variables_search(const struct rbp_ruby *ruby,
			      bool (*take)(const struct rbp_ruby *ruby, const uint64_t *words, void *context),
			      void *context)
{
	uint64_t room = MAX_DATA_BYTES;

	RBP_VEC_EACH(segment, &ruby->binary->elf->segments) {
		uint64_t start = segment->address & ~7ULL;
		uint64_t count = segment->writable ? RBP_MIN(segment->memory_size, room) / 8 : 0;
		RBP_CLEANUP(rbp_free) uint64_t *words = rbp_alloc(count + 2, 8);

		room -= 8 * count;
		if (!count || !rbp_ruby_read(ruby, ruby->bias + start, words, count * 8))
			continue;
		for (uint64_t i = 0; i < count; i++)
			if (take(ruby, words + i, context))
				return start + 8 * i;
	}
	return 0;
}
