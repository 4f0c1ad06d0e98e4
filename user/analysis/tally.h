/* Values such as lost time, summed by several aspects at once, so that they can be ranked by any of them afterwards. */
#pragma once
#include "base/table.h"
#include "base/vec.h"

enum rbp_aspect {
	RBP_BY_METHOD, /* the function of the responsible frame */
	RBP_BY_LINE, /* that frame's location */
	RBP_BY_LEAF, /* the function that was running or waiting below it */
	RBP_BY_GROUP, /* the index of an endpoint or of threads in the breakdown */
	RBP_BY_STATE,
	RBP_BY_VICTIM, /* the group that lost the time: for all but blame, the same as RBP_BY_GROUP */
	RBP_BY_POOL, /* the label of the connection pool that was awaited, as a string of the profile; or 0 */
	RBP_ASPECTS,
};

struct rbp_tally_entry {
	uint32_t key[RBP_ASPECTS];
	int64_t value;
};

struct rbp_tally {
	struct rbp_table entries;
};

struct rbp_tally rbp_tally_new(void);
void rbp_tally_clear(struct rbp_tally *tally);
void rbp_tally_add(struct rbp_tally *tally, const uint32_t key[RBP_ASPECTS], int64_t value);

int64_t rbp_tally_total(const struct rbp_tally *tally);
/* The sum of the entries that have this key; and those entries as a new tally, for the caller to clear. */
int64_t rbp_tally_sum(const struct rbp_tally *tally, enum rbp_aspect aspect, uint32_t key);
struct rbp_tally rbp_tally_where(const struct rbp_tally *tally, enum rbp_aspect aspect, uint32_t key);

struct rbp_share {
	uint32_t key, second_key;
	int64_t value;
};

typedef RBP_VEC(struct rbp_share) rbp_shares;

/* The sums by one aspect, or by two, the largest first. */
rbp_shares rbp_tally_rank(const struct rbp_tally *tally, enum rbp_aspect aspect);
rbp_shares rbp_tally_rank_pairs(const struct rbp_tally *tally, enum rbp_aspect first, enum rbp_aspect second);
void rbp_shares_free(rbp_shares *shares);
/* The first that rbp_tally_rank() would give. All zeros for an empty tally. */
struct rbp_share rbp_tally_heaviest(const struct rbp_tally *tally, enum rbp_aspect aspect);
