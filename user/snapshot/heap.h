/* A complete census, for people and for programs. */
#pragma once
#include <jansson.h>

#include "ruby/heap/census.h"

/* The totals and the largest classes. */
void rbp_heap_census_write(const struct rbp_heap_census *census, FILE *out);
/* Every class. The caller owns the reference. */
json_t *rbp_heap_census_json(const struct rbp_heap_census *census);
