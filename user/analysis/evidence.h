/* Lost time and blame, summed by the code to hold responsible and by who was involved. Findings are made from it. */
#pragma once
#include "analysis/breakdown.h"
#include "analysis/responsible.h"

enum rbp_aspect {
	RBP_BY_NOTHING,
	RBP_BY_METHOD, /* the function of the responsible frame */
	RBP_BY_LINE, /* that frame's location */
	RBP_BY_LEAF, /* the function that was running or waiting below it */
	RBP_BY_PARTY,
	RBP_BY_STATE,
	RBP_BY_VICTIM, /* the party that lost the time: for all but blame, the same as RBP_BY_PARTY */
	RBP_ASPECTS,
};

struct rbp_fact {
	uint32_t key[RBP_ASPECTS];
	int64_t value;
};

enum rbp_subject {
	RBP_OF_GC,
	RBP_OF_RUN_QUEUE,
	RBP_OF_GVL_WAIT,
	RBP_OF_LOCK_WAIT,
	RBP_OF_STOP,
	RBP_OF_CHOSEN_WAIT, /* busy time in I/O, a sleep or a wait that the code asked for */
	RBP_OF_GVL_BLAME,
	RBP_OF_LOCK_BLAME,
	RBP_OF_COLLECTIONS,
	RBP_SUBJECTS,
};

struct rbp_evidence {
	struct rbp_table facts[RBP_SUBJECTS];
};

struct rbp_evidence rbp_evidence_gather(struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible);
void rbp_evidence_clear(struct rbp_evidence *evidence);

struct rbp_share {
	uint32_t key[2];
	int64_t value;
};

typedef RBP_VEC(struct rbp_share) rbp_shares;

/* The sums by two aspects, the largest first. */
rbp_shares rbp_facts_rank(const struct rbp_table *facts, enum rbp_aspect first, enum rbp_aspect second);
void rbp_shares_free(rbp_shares *shares);
/* The sum of the facts with this key; of all of them for RBP_BY_NOTHING and 0. */
int64_t rbp_facts_sum(const struct rbp_table *facts, enum rbp_aspect aspect, uint32_t key);
/* Among the facts with this key, the largest sum by another aspect, whose key is key[1]. */
struct rbp_share rbp_facts_heaviest(const struct rbp_table *facts, enum rbp_aspect aspect, uint32_t key,
				    enum rbp_aspect other);
