/* rb_symbols_t (symbol.h) has the last serial number, a table by name, and `ids`: an Array of Arrays of pairs. */
#include "ruby/objects/symbols.h"

#include <string.h>

#include "ruby/objects/objects.h"

#define IDS_AT 16

uint64_t rbp_symbols_ids_at(const struct rbp_ruby *ruby)
{
	return ruby->bias + ruby->symbol_table + IDS_AT;
}

static uint64_t ids_of(const struct rbp_ruby *ruby)
{
	return rbp_ruby_word(ruby, rbp_symbols_ids_at(ruby));
}

static char *name_in(const struct rbp_ruby *ruby, uint64_t ids, uint64_t id)
{
	uint64_t serial = rbp_id_serial(&ruby->layout, id);
	uint64_t pairs = rbp_array_at(ruby, ids, serial / RBP_IDS_PER_ARRAY);

	return rbp_string_read(ruby, rbp_array_at(ruby, pairs, serial % RBP_IDS_PER_ARRAY * 2));
}

static bool is_in(const struct rbp_ruby *ruby, uint64_t ids, uint64_t id, const char *name)
{
	RBP_CLEANUP(rbp_free) char *found = name_in(ruby, ids, id);

	return found && strcmp(found, name) == 0;
}

/* The ID of a one-character operator is that character. */
static bool has_operators(const struct rbp_ruby *ruby, uint64_t ids)
{
	return is_in(ruby, ids, '+', "+") && is_in(ruby, ids, '~', "~");
}

static bool take_table(const struct rbp_ruby *ruby, const uint64_t *words, void *context)
{
	(void)context;
	return words[0] > 128 && words[0] <= UINT32_MAX && rbp_is_pointer(words[1]) && rbp_is_pointer(words[2]) &&
	       has_operators(ruby, words[IDS_AT / 8]);
}

bool rbp_symbols_find(struct rbp_ruby *ruby)
{
	ruby->symbol_table = ruby->binary->symbol_table;
	if (!ruby->symbol_table || !has_operators(ruby, ids_of(ruby)))
		ruby->symbol_table = rbp_variables_search(ruby, take_table, NULL);
	if (ruby->symbol_table)
		ruby->binary->symbol_table = ruby->symbol_table;
	return ruby->symbol_table;
}

char *rbp_symbols_name(const struct rbp_ruby *ruby, uint64_t id)
{
	return name_in(ruby, ids_of(ruby), id);
}

bool rbp_symbols_is(const struct rbp_ruby *ruby, uint64_t id, const char *name)
{
	return is_in(ruby, ids_of(ruby), id, name);
}
