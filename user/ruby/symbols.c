/* rb_symbols_t (symbol.h) has the last serial number, a table by name, and `ids`: an Array of Arrays of pairs. */
#include "ruby/symbols.h"

#include <string.h>

#include "ruby/objects.h"

#define IDS_AT 16
#define IDS_PER_ARRAY 512
#define ID_SCOPE_BITS 4
#define MAX_DATA_BYTES ((uint64_t)64 << 20)

static char *name_in(const struct rbp_ruby *ruby, uint64_t table, uint64_t id)
{
	uint64_t serial = id > ruby->vm.layout.id_last_operator ? id >> ID_SCOPE_BITS : id;
	uint64_t pairs = rbp_array_at(ruby, rbp_ruby_word(ruby, ruby->bias + table + IDS_AT), serial / IDS_PER_ARRAY);

	return rbp_string_read(ruby, rbp_array_at(ruby, pairs, serial % IDS_PER_ARRAY * 2));
}

static bool is_in(const struct rbp_ruby *ruby, uint64_t table, uint64_t id, const char *name)
{
	RBP_CLEANUP(rbp_free) char *found = name_in(ruby, table, id);

	return found && strcmp(found, name) == 0;
}

/* The ID of a one-character operator is that character. */
static bool is_table(const struct rbp_ruby *ruby, uint64_t table)
{
	return is_in(ruby, table, '+', "+") && is_in(ruby, table, '~', "~");
}

static uint64_t search_segment(const struct rbp_ruby *ruby, const struct rbp_segment *segment)
{
	/* The table has an initial value, so it is in the part that comes from the file. */
	uint64_t start = segment->address & ~7ULL, count = RBP_MIN(segment->file_size, MAX_DATA_BYTES) / 8;
	RBP_CLEANUP(rbp_free) uint64_t *words = rbp_alloc(count, 8);

	if (!rbp_ruby_read(ruby, ruby->bias + start, words, count * 8))
		return 0;
	for (uint64_t i = 0; i + 2 < count; i++)
		if (words[i] > 128 && words[i] <= UINT32_MAX && rbp_is_pointer(words[i + 1]) &&
		    rbp_is_pointer(words[i + 2]) && is_table(ruby, start + 8 * i))
			return start + 8 * i;
	return 0;
}

bool rbp_symbols_find(const struct rbp_ruby *ruby)
{
	struct rbp_binary *binary = ruby->binary;

	RBP_VEC_EACH(segment, &binary->elf->segments)
		if (segment->writable && !binary->symbol_table)
			binary->symbol_table = search_segment(ruby, segment);
	return binary->symbol_table && is_table(ruby, binary->symbol_table);
}

char *rbp_symbols_name(const struct rbp_ruby *ruby, uint64_t id)
{
	return name_in(ruby, ruby->binary->symbol_table, id);
}

bool rbp_symbols_is(const struct rbp_ruby *ruby, uint64_t id, const char *name)
{
	return is_in(ruby, ruby->binary->symbol_table, id, name);
}
