/*
 * Finds a constant or a method by its name, before any stack has shown it.
 *
 * The VM's tables are by ID, and there is no way from a name to its ID without Ruby's secret hash seed. So a search
 * reads the name of every ID in a table. What it learns is kept, and a search that failed is made again only once its
 * table has grown. Asking often is therefore cheap.
 */
#pragma once
#include "base/table.h"
#include "ruby/objects/methods.h"

/* One process's. */
struct rbp_lookup {
	struct rbp_table names, searches;
	uint32_t readings; /* of tables, which are read again only when they have changed */
	bool has_offset;
	uint32_t constants_offset; /* of const_tbl, in rb_classext_t */
};

/* `parent` is that of the process which this one was forked from, or NULL. */
struct rbp_lookup rbp_lookup_new(const struct rbp_lookup *parent);
void rbp_lookup_clear(struct rbp_lookup *lookup);

/* The class or module with a name such as "Puma::Server"; or 0. One that is yet to be autoloaded is not found. */
uint64_t rbp_lookup_class(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, const char *name);
/* Reads the definition of a class's own method. Returns false if it has none by that name. */
bool rbp_lookup_own_method(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, uint64_t class, const char *name,
			   struct rbp_definition *definition);
/* Likewise for a name as a profile has it: "Shop#price" or "Shop.open". */
bool rbp_lookup_method(struct rbp_lookup *lookup, const struct rbp_ruby *ruby, const char *name,
		       struct rbp_definition *definition);
