/* Ruby's core objects, read from a live process. Any value may be garbage: each reader checks, and fails softly. */
#pragma once
#include "ruby/ruby.h"

#define RBP_MAX_NAME_BYTES 4096

/* The object's flags word, or 0 if the value is no object. */
uint64_t rbp_object_flags(const struct rbp_ruby *ruby, uint64_t value);

/* The String as valid UTF-8, cut at RBP_MAX_NAME_BYTES and then ending in "...", or NULL. The caller frees it. */
char *rbp_string_read(const struct rbp_ruby *ruby, uint64_t value);

/* The Array's element, or 0. */
uint64_t rbp_array_at(const struct rbp_ruby *ruby, uint64_t value, uint64_t index);

/* The struct that a T_DATA object wraps, or 0. */
uint64_t rbp_data_struct(const struct rbp_ruby *ruby, uint64_t value);
