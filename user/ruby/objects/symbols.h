/* From an ID to its name, through the VM's table of symbols. */
#pragma once
#include "ruby/vm/ruby.h"

/* Finds the table, which a stripped build does not name, by looking through the binary's data for it. */
bool rbp_symbols_find(struct rbp_ruby *ruby);
/* The address of the variable that has the Array of names. */
uint64_t rbp_symbols_ids_at(const struct rbp_ruby *ruby);
/* The name, or NULL. The caller frees it. */
char *rbp_symbols_name(const struct rbp_ruby *ruby, uint64_t id);
bool rbp_symbols_is(const struct rbp_ruby *ruby, uint64_t id, const char *name);
