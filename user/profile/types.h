/* What sample types mean, and how those of two profiles go together. */
#pragma once
#include "base/log.h"
#include "profile/profile.h"

/* Whether the type says what was alive at the end, rather than what happened meanwhile. */
bool rbp_type_is_live(const struct rbp_profile *profile, uint32_t type);
/* A bit for each such type. */
uint32_t rbp_live_types(const struct rbp_profile *profile);
/* A bit for each type that some sample has a value of. */
uint32_t rbp_used_types(const struct rbp_profile *profile);
/* The first type whose absolute values add up to more than `most`, or -1. Under 2^63, no sum of them overflows. */
int rbp_type_over(const struct rbp_profile *profile, int64_t most);

/* Counts with fractions are kept as whole numbers of a smaller unit. `scale` is 1, 1e3, 1e6 or 1e9. */
const char *rbp_count_unit(int64_t scale);
/* How many of the unit make a count of 1. 0 if it is no count. */
int64_t rbp_count_scale(const char *unit);
/* If both are counts, converts the one in the larger unit to the other's. Returns false if that overflows. */
bool rbp_types_reconcile(struct rbp_profile *a, uint32_t a_type, struct rbp_profile *b, uint32_t b_type);

/* rbperf's own types in the order in which it writes them, then any others by name. */
int rbp_type_names_compare(const char *a, const char *b);
