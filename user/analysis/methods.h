/* Where a profile's values fall, by method and by label. */
#pragma once
#include "profile/profile.h"

struct rbp_method_total {
	uint32_t function;
	int32_t hottest_line; /* of its own value, or else of its calls; 0 if none is known */
	int64_t self, total; /* as the leaf; anywhere on the stack, once for each sample */
};

typedef RBP_VEC(struct rbp_method_total) rbp_method_totals;

/* An array by function id, for the caller to free. `leaders` has the function that stands for each, or is NULL. */
struct rbp_method_total *rbp_methods_sum(const struct rbp_profile *profile, uint32_t type, const uint32_t *leaders);
/* Appends the methods that have a value, by their own; last those that only call. Returns the sum of all samples. */
int64_t rbp_methods_rank(const struct rbp_profile *profile, uint32_t type, rbp_method_totals *methods);

/* The sum of the samples whose label `key` is `text`; of all samples for a NULL key. */
int64_t rbp_profile_sum(const struct rbp_profile *profile, uint32_t type, const char *key, const char *text);
