#include "ruby/objects/methods.h"

#include "ruby/objects/classes.h"
#include "ruby/objects/objects.h"

#define DEFINITION_BYTES 128 /* the limit of method.original_id */
#define MAX_WRAPPERS 4
#define MAX_PROCS 16

/* The method whose name is sought. */
struct sought {
	const struct rbp_ruby *ruby;
	const struct rbp_method_entry *method;
	const struct rbp_definition *definition;
};

bool rbp_definition_read(const struct rbp_ruby *ruby, uint64_t address, struct rbp_definition *definition)
{
	uint64_t words[DEFINITION_BYTES / 8 + 1] = { 0 };
	uint32_t id_at = ruby->layout.method_original_id;

	if (!rbp_ruby_read(ruby, address, words, id_at + 8))
		return false;
	*definition = (struct rbp_definition){ .type = words[0] & 0xf,
					       .has_overload = words[0] & ruby->layout.method_overload_flag,
					       .code = words[1],
					       .original_id = rbp_word_in(words, id_at) };
	return true;
}

uint64_t rbp_definition_iseq(const struct rbp_ruby *ruby, const struct rbp_definition *definition)
{
	struct rbp_block block = { .self = definition->code, .type = RBP_BLOCK_PROC };

	if (definition->type != RBP_METHOD_BLOCK)
		return definition->type == RBP_METHOD_RUBY ? definition->code : 0;
	for (int i = 0; i < MAX_PROCS && block.type == RBP_BLOCK_PROC; i++)
		if (!rbp_ruby_read(ruby, rbp_data_struct(ruby, block.self), &block, sizeof(block)))
			return 0;
	return block.type == RBP_BLOCK_RUBY ? block.code : 0;
}

static bool read_entry(const struct rbp_ruby *ruby, uint64_t address, struct rbp_method_entry *entry,
		       struct rbp_definition *definition)
{
	return rbp_is_pointer(address) && rbp_ruby_read(ruby, address, entry, sizeof(*entry)) &&
	       rbp_is_method_entry(ruby, entry->flags) && rbp_definition_read(ruby, entry->definition, definition);
}

/* Does a call of the method entry at `address` run the sought method? */
static bool leads_to(const struct sought *sought, uint64_t address)
{
	struct rbp_method_entry entry;
	struct rbp_definition definition;

	for (int i = 0; i < MAX_WRAPPERS && read_entry(sought->ruby, address, &entry, &definition); i++) {
		if (entry.definition == sought->method->definition ||
		    (definition.has_overload && definition.original_id == sought->definition->original_id))
			return true;
		if (definition.type != RBP_METHOD_ALIAS && definition.type != RBP_METHOD_REFINED)
			break;
		address = definition.code;
	}
	return false;
}

static bool has_as(const struct sought *sought, uint64_t table, uint64_t id)
{
	return leads_to(sought, rbp_id_table_get(sought->ruby, table, id));
}

/* Any name under which the table has it, or 0. */
static uint64_t search(const struct sought *sought, uint64_t table)
{
	rbp_pairs entries = { 0 };
	uint64_t id = 0;

	rbp_id_entries(sought->ruby, table, &entries);
	for (size_t i = 0; i < entries.count && !id; i++)
		if (leads_to(sought, entries.items[i].value))
			id = entries.items[i].key;
	RBP_VEC_FREE(&entries);
	return id;
}

/* A module's own C method that it has wrapped in another of the same name, as RubyGems does to Kernel#require. */
static bool is_wrapped(const struct sought *sought, uint64_t table)
{
	const struct rbp_ruby *ruby = sought->ruby;
	struct rbp_method_entry entry;
	struct rbp_definition definition;

	/* A copy from elsewhere is in the table itself. An alias only points to its method. */
	if (sought->definition->type != RBP_METHOD_C ||
	    (read_entry(ruby, rbp_id_table_get(ruby, table, sought->method->called_id), &entry, &definition) &&
	     entry.definition == sought->method->definition))
		return false;
	return read_entry(ruby, rbp_id_table_get(ruby, table, sought->definition->original_id), &entry, &definition) &&
	       definition.type != RBP_METHOD_UNDEFINED;
}

/* The entry for an alias of a module's method has that module as its owner, whichever class has the alias. */
static struct rbp_method_name name_in_module(const struct sought *sought)
{
	uint64_t module = sought->method->owner, table = rbp_class_methods(sought->ruby, module);
	uint64_t original = sought->definition->original_id, called = sought->method->called_id;

	if (has_as(sought, table, original) || is_wrapped(sought, table))
		return (struct rbp_method_name){ module, original };
	uint64_t id = has_as(sought, table, called) ? called : search(sought, table);

	/* Without one, the method has been replaced or removed, and something still holds it. */
	return (struct rbp_method_name){ id || called == original ? module : 0, id ? id : original };
}

struct rbp_method_name rbp_method_name(const struct rbp_ruby *ruby, const struct rbp_method_entry *method,
				       const struct rbp_definition *definition)
{
	const struct sought sought = { .ruby = ruby, .method = method, .definition = definition };
	struct rbp_slot included;

	if ((rbp_object_flags(ruby, method->owner) & RBP_T_MASK) == RBP_T_MODULE)
		return name_in_module(&sought);
	if (method->called_id != definition->original_id) {
		/* An alias in a class notes where it found its method. */
		uint64_t home = rbp_slot_read(ruby, method->defined_class, RBP_T_ICLASS, &included)
					? included.class
					: method->defined_class;

		if (has_as(&sought, rbp_class_methods(ruby, home), definition->original_id))
			return (struct rbp_method_name){ home, definition->original_id };
	}
	return (struct rbp_method_name){ method->owner, method->called_id };
}
