/* The methods with the most of the summary's sample type. */
#pragma once
#include "analysis/place.h"
#include "analysis/summary.h"

struct rbp_hot_method {
	struct rbp_place place; /* with its hottest line */
	int64_t self, total;
	/* For a method without Ruby source, the line that calls it most and the part of `self` under that; else zeros.
	 */
	struct rbp_place caller;
	int64_t self_under_caller;
};

struct rbp_hot_methods {
	int64_t total; /* of all samples */
	RBP_VEC(struct rbp_hot_method) rows; /* by `self`. In a full summary, those that only call others follow */
};

struct rbp_hot_methods rbp_hot_methods_of(const struct rbp_summary *summary);
void rbp_hot_methods_clear(struct rbp_hot_methods *methods);
