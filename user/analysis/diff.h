/* What changed between two profiles, by method and by endpoint. */
#pragma once
#include "analysis/matching.h"
#include "profile/name_clashes.h"

struct rbp_diff_side {
	const char *name;
	const struct rbp_profile *profile;
	uint32_t type;
	double scale, total; /* what its values are multiplied by, and their sum after that */
};

/* Texts are borrowed from the profiles. */
struct rbp_change {
	struct rbp_code_name code; /* an endpoint has only the name */
	double self[RBP_SIDES], total[RBP_SIDES]; /* as the leaf; with what it calls. An endpoint has only the first */
};

typedef RBP_VEC(struct rbp_change) rbp_changes;

struct rbp_diff {
	struct rbp_diff_side sides[RBP_SIDES];
	bool per_second;
	struct rbp_matching matching;
	rbp_changes methods, endpoints; /* from the one that grew most to the one that shrank most */
};

/* Fills in the rest, given each side's name, profile and type. Rates need two durations, and a type that accrues. */
void rbp_diff_compare(struct rbp_diff *diff, bool per_second);
void rbp_diff_clear(struct rbp_diff *diff);
/* The growth from before to after, in percent of the whole before. Infinite if that was nothing. */
double rbp_diff_percent(const struct rbp_diff *diff, const double values[RBP_SIDES]);

struct rbp_regression {
	const struct rbp_change *method; /* NULL for the whole */
	double percent;
};

/* Whether the whole, or a method with or without what it calls, grew by more than `limit` percent of the whole. */
bool rbp_diff_exceeds(const struct rbp_diff *diff, double limit, struct rbp_regression *found);
