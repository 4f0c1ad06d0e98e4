/* The sum of the latest few periods of a recording. Each new one is added, and the oldest subtracted. */
#pragma once
#include "profile/profile.h"

#define RBP_MAX_WINDOW 60

/* A zeroed one is empty. */
struct rbp_window {
	struct rbp_profile *periods[RBP_MAX_WINDOW + 1]; /* a ring */
	size_t count; /* ever added */
	struct rbp_profile *sum; /* of the periods from `first` to before `end` */
	size_t first, end;
	size_t built_from; /* what `first` was when the sum was last built anew */
};

/* Takes over the period. */
void rbp_window_add(struct rbp_window *window, struct rbp_profile *period);
/*
 * The last `length` periods, or NULL if there is none. It stays as it is until the next call. A sample that has left
 * the window may remain, with zeros.
 */
const struct rbp_profile *rbp_window_sum(struct rbp_window *window, size_t length);
void rbp_window_clear(struct rbp_window *window);
