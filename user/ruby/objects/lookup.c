#include "ruby/objects/lookup.h"

#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/symbols.h"

#define MAX_CAPACITY 65536 /* of one table */
#define MAX_NAMES 131072
#define MAX_SEARCHES 4096
#define EXT_BYTES 96 /* const_tbl is in the first few words of rb_classext_t */
#define CONSTANT_VALUE_AT 8 /* in rb_const_entry_t (constant.h) */
#define LEAST_TOP_CONSTANTS 64 /* Object has more, even with no gems */

struct name {
	uint64_t id, hash;
};

struct search {
	struct search_key {
		uint64_t table, hash;
	} key;
	uint64_t id; /* 0 until it is found */
	uint32_t count; /* of the table's entries when it was not */
};

struct rbp_lookup rbp_lookup_new(const struct rbp_lookup *parent)
{
	if (!parent)
		return (struct rbp_lookup){ .names = RBP_TABLE(struct name, id),
					    .searches = RBP_TABLE(struct search, key) };
	struct rbp_lookup lookup = *parent;

	lookup.names = rbp_table_copy(&parent->names);
	lookup.searches = rbp_table_copy(&parent->searches);
	return lookup;
}

void rbp_lookup_clear(struct rbp_lookup *lookup)
{
	rbp_table_clear(&lookup->names);
	rbp_table_clear(&lookup->searches);
}

/* 0 if the name cannot be read. */
static uint64_t hash_of_id(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, uint64_t id)
{
	const struct name *known = rbp_table_find(&lookup->names, &id);

	if (known)
		return known->hash;
	RBP_CLEANUP(rbp_free) char *name = rbp_symbols_name(ruby, id);

	if (!name)
		return 0;
	if (lookup->names.count >= MAX_NAMES)
		rbp_table_clear(&lookup->names);
	return ((struct name *)rbp_table_get(&lookup->names, &id, NULL))->hash = rbp_hash(name, strlen(name));
}

/* The value for the ID with this name, which need not end in a NUL; or 0. */
static uint64_t find(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, uint64_t table, const char *name,
		     size_t length)
{
	struct search_key key = { table, rbp_hash(name, length) };
	struct rbp_id_table header;
	rbp_pairs entries = { 0 };

	if (!rbp_is_pointer(table))
		return 0;
	if (lookup->searches.count >= MAX_SEARCHES)
		rbp_table_clear(&lookup->searches);
	struct search *search = rbp_table_get(&lookup->searches, &key, NULL);

	if (!search->id && rbp_ruby_read(ruby, table, &header, sizeof(header)) && header.count != search->count) {
		rbp_id_entries_up_to(ruby, table, MAX_CAPACITY, &entries);
		lookup->readings++;
		search->count = RBP_MIN(entries.count, header.count);
		for (size_t i = 0; i < entries.count && !search->id; i++)
			if (hash_of_id(lookup, ruby, entries.items[i].key) == key.hash)
				search->id = entries.items[i].key;
		RBP_VEC_FREE(&entries);
	}
	return search->id ? rbp_id_table_get(ruby, table, search->id) : 0;
}

static bool has_constant_for(const struct rbp_ruby *ruby, uint64_t table, uint64_t value)
{
	struct rbp_id_table header;
	rbp_pairs entries = { 0 };
	bool found = false;

	if (rbp_is_pointer(table) && rbp_ruby_read(ruby, table, &header, sizeof(header)) &&
	    rbp_id_table_is_sound(&header) && header.count >= LEAST_TOP_CONSTANTS)
		rbp_id_entries_up_to(ruby, table, MAX_CAPACITY, &entries);
	for (size_t i = 0; i < entries.count && !found; i++)
		found = rbp_ruby_word(ruby, entries.items[i].value + CONSTANT_VALUE_AT) == value;
	RBP_VEC_FREE(&entries);
	return found;
}

/* Object's table of constants is the one that has Object in it. */
static bool learn_offset(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, uint64_t object)
{
	for (uint32_t offset = 0; !lookup->has_offset && offset < EXT_BYTES; offset += 8) {
		lookup->has_offset =
			has_constant_for(ruby, rbp_ruby_word(ruby, rbp_class_ext(ruby, object) + offset), object);
		lookup->constants_offset = offset;
	}
	return lookup->has_offset;
}

static uint64_t class_within(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, uint64_t outer, const char *name,
			     size_t length)
{
	uint64_t table = rbp_ruby_word(ruby, rbp_class_ext(ruby, outer) + lookup->constants_offset);
	uint64_t entry = find(lookup, ruby, table, name, length);
	uint64_t value = entry ? rbp_ruby_word(ruby, entry + CONSTANT_VALUE_AT) : 0;
	uint64_t type = rbp_object_flags(ruby, value) & RBP_T_MASK;

	return type == RBP_T_CLASS || type == RBP_T_MODULE ? value : 0;
}

uint64_t rbp_lookup_class(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, const char *name)
{
	uint64_t class = rbp_class_root(ruby);

	if (!*name || !class || !learn_offset(lookup, ruby, class))
		return 0;
	while (class && *name) {
		size_t length = strcspn(name, ":");

		class = class_within(lookup, ruby, class, name, length);
		name += length + strspn(name + length, ":");
	}
	return class;
}

bool rbp_lookup_own_method(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, uint64_t class, const char *name,
			   struct rbp_definition *definition)
{
	uint64_t address = find(lookup, ruby, rbp_class_methods(ruby, class), name, strlen(name));
	struct rbp_method_entry entry;

	return address && rbp_ruby_read(ruby, address, &entry, sizeof(entry)) &&
	       rbp_is_method_entry(ruby, entry.flags) && rbp_definition_read(ruby, entry.definition, definition);
}

bool rbp_lookup_method(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, const char *name,
		       struct rbp_definition *definition)
{
	size_t length = strcspn(name, "#.");
	RBP_CLEANUP(rbp_free) char *owner = rbp_format("%.*s", (int)length, name);
	uint64_t class = name[length] ? rbp_lookup_class(lookup, ruby, owner) : 0;

	if (class && name[length] == '.')
		class = rbp_ruby_word(ruby, class + offsetof(struct rbp_slot, class));
	return class && rbp_lookup_own_method(lookup, ruby, class, name + length + 1, definition);
}
