/* What an endpoint's slowest requests do that its ordinary ones do not. */
#pragma once
#include "analysis/app_line.h"
#include "profile/kept.h"

/* The slow requests of one endpoint that have one cause. */
struct rbp_tail {
	const struct rbp_endpoint_requests *endpoint;
	/* In a wait for the GVL or a lock, the line is the holder's; it is all zeros if that was not seen. */
	enum rbp_state state;
	struct rbp_app_line line;
	uint32_t holder_endpoint, holder_thread_name; /* strings, or 0 */
	const struct rbp_kept_request *slowest;
	/* Of those that were kept. A late one is not among the first requests of its process. */
	int64_t kept, late;
	int64_t mean_ns, most_late_cause_ns;
	double percent_explained; /* of the difference from the median */
	/* Of all, which is an estimate if some were not kept. */
	int64_t count, lost_ns;
};

typedef RBP_VEC(struct rbp_tail) rbp_tails;

/* They borrow from the arguments. */
rbp_tails rbp_tails_of(const struct rbp_responsible *responsible, const rbp_requests *requests,
		       const rbp_kept_requests *kept);
void rbp_tails_free(rbp_tails *tails);

/* Whether the request itself chose to be in this state. */
static inline bool rbp_state_is_own(enum rbp_state state)
{
	return state == RBP_RUNNING || state == RBP_IO || state == RBP_SLEEP || state == RBP_WAIT;
}

static inline bool rbp_state_has_holder(enum rbp_state state)
{
	return state == RBP_GVL_WAIT || state == RBP_LOCK;
}
