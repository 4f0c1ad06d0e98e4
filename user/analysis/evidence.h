/* Lost time and blame, summed by the code to hold responsible and by who was involved. Findings are made from it. */
#pragma once
#include "analysis/breakdown.h"
#include "analysis/responsible.h"
#include "analysis/tally.h"

enum rbp_measure {
	/* Busy time, by its state. */
	RBP_GC_TIME,
	RBP_RUN_QUEUE_TIME,
	RBP_GVL_WAIT_TIME,
	RBP_LOCK_WAIT_TIME,
	RBP_POOL_WAIT_TIME, /* the part of that state which is for connection pools. It is not in the last */
	RBP_STOPPED_TIME,
	RBP_CHOSEN_WAIT_TIME, /* in I/O, a sleep or a wait that the code asked for */
	/* Sample types of their own. */
	RBP_GVL_BLAME_TIME,
	RBP_LOCK_BLAME_TIME,
	RBP_POOL_BLAME_TIME, /* likewise */
	RBP_COLLECTION_COUNT,
	RBP_MEASURES,
};

struct rbp_evidence {
	struct rbp_tally of[RBP_MEASURES];
};

/* Adds to the breakdown's groups those victims that have no sample of their own. */
struct rbp_evidence rbp_evidence_gather(struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible);
void rbp_evidence_clear(struct rbp_evidence *evidence);
