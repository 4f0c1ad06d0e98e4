/* The fields and numbers of include/cruby/facts.h, by the keys that they have in a layout file. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "cruby/layout.h"

struct rbp_layout_field {
	const char *key;
	const char *dwarf; /* NULL for a number */
	uint32_t limit;
	size_t offset; /* in struct rbp_layout */
};

/* Each ends with a NULL key. */
extern const struct rbp_layout_field rbp_layout_fields[], rbp_layout_numbers[];

/* The field or number with this key, in either case; or NULL. */
const struct rbp_layout_field *rbp_layout_find(const char *key);
/* Does a Ruby with this layout's traits have the field? Every Ruby has every number. */
bool rbp_layout_has(const struct rbp_layout *layout, const struct rbp_layout_field *field);
uint32_t *rbp_layout_value(const struct rbp_layout *layout, const struct rbp_layout_field *field);
