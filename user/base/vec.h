/* Growable arrays. A zeroed one is empty; pushing may move the items. */
#pragma once
#include <stdlib.h>

#include "base/util.h"

#define RBP_VEC(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

#define RBP_VEC_RESERVE(vec, wanted) \
	do { \
		if ((wanted) > (vec)->capacity || !(vec)->items) { \
			(vec)->capacity = RBP_MAX((size_t)(wanted), (vec)->capacity + (vec)->capacity / 2 + 4); \
			(vec)->items = rbp_realloc((vec)->items, (vec)->capacity, sizeof(*(vec)->items)); \
		} \
	} while (0)

#define RBP_VEC_PUSH(vec, ...) \
	do { \
		__typeof__(*(vec)->items) item_ = __VA_ARGS__; \
		RBP_VEC_RESERVE(vec, (vec)->count + 1); \
		(vec)->items[(vec)->count++] = item_; \
	} while (0)

#define RBP_VEC_EACH(item, vec) \
	for (__typeof__((vec)->items + 0) item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define RBP_VEC_SORT(vec, compare) \
	do { \
		if ((vec)->count) \
			qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare); \
	} while (0)

#define RBP_VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
