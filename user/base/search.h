/* For vectors whose items begin with a 64-bit address. */
#pragma once
#include "base/vec.h"

static inline int rbp_compare_u64(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static inline void *rbp_last_at_or_below(void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (rbp_compare_u64((char *)items + middle * size, &address) <= 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low ? (char *)items + (low - 1) * size : NULL;
}

/* Not for an empty vector. */
#define RBP_SORT_BY_ADDRESS(vec) qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), rbp_compare_u64)
/* In a sorted vector; NULL if there is none. */
#define RBP_LAST_AT_OR_BELOW(vec, address) \
	rbp_last_at_or_below((vec)->items, (vec)->count, sizeof(*(vec)->items), address)
