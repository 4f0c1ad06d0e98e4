/* Ruby's core objects, read from a live process. Any value may be garbage: each reader checks, and fails softly. */
#pragma once
#include "cruby/structs.h"
#include "ruby/vm/ruby.h"

#define RBP_MAX_NAME_BYTES 4096

/* The object's flags word, or 0 if the value is no object. */
uint64_t rbp_object_flags(const struct rbp_ruby *ruby, uint64_t value);

/* Do these flags say that their object is of the old generation, which only a major collection frees? */
static inline bool rbp_is_old(const struct rbp_ruby *ruby, uint64_t flags)
{
	return (flags & ruby->layout.flag_old) == ruby->layout.flag_old;
}

static inline bool rbp_is_method_entry(const struct rbp_ruby *ruby, uint64_t flags)
{
	return (flags & ruby->layout.imemo_mask) == ruby->layout.imemo_method;
}

/* Reads the start of the object, if it is one of this type. */
bool rbp_slot_read(const struct rbp_ruby *ruby, uint64_t value, uint64_t type, struct rbp_slot *slot);

/* As valid UTF-8, cut at `limit` and then ending in "...". The caller frees it. */
char *rbp_bytes_text(const void *bytes, size_t length, size_t limit);
/* The String as valid UTF-8, cut at RBP_MAX_NAME_BYTES and then ending in "...", or NULL. The caller frees it. */
char *rbp_string_read(const struct rbp_ruby *ruby, uint64_t value);

/* The Array's element, or 0. */
uint64_t rbp_array_at(const struct rbp_ruby *ruby, uint64_t value, uint64_t index);

/* The struct that a T_DATA object wraps, or 0. */
uint64_t rbp_data_struct(const struct rbp_ruby *ruby, uint64_t value);

/* Its number among all IDs, which is all that the VM's tables keep of it. */
static inline uint64_t rbp_id_serial(const struct rbp_layout *layout, uint64_t id)
{
	return id > layout->id_last_operator ? id >> RBP_ID_SCOPE_BITS : id;
}

typedef RBP_VEC(struct rbp_pair) rbp_pairs;

/* Adds the entries of an st_table or an rb_id_table whose keys are IDs, unless it is very large. */
void rbp_id_entries(const struct rbp_ruby *ruby, uint64_t table, rbp_pairs *pairs);
/* Likewise, unless it has room for more than `limit`. */
void rbp_id_entries_up_to(const struct rbp_ruby *ruby, uint64_t table, uint32_t limit, rbp_pairs *pairs);
/* The value for an ID in an rb_id_table of any size, or 0. Unlike the walker's search, it takes an operator's too. */
uint64_t rbp_id_table_get(const struct rbp_ruby *ruby, uint64_t table, uint64_t id);

/*
 * Offers each word of the VM's global variables, with the two after it, until `take` accepts one. Returns its address
 * in the binary, or 0.
 */
uint64_t rbp_variables_search(const struct rbp_ruby *ruby,
			      bool (*take)(const struct rbp_ruby *ruby, const uint64_t *words, void *context),
			      void *context);
