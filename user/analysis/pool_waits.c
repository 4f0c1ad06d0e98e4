#include "analysis/pool_waits.h"

#include "analysis/labels.h"
#include "profile/pools.h"

bool rbp_locks_are_pools(const struct rbp_profile *profile, const struct rbp_kept_request *request)
{
	bool has_pool = false;

	RBP_VEC_EACH(step, &request->steps) {
		if (step->state != RBP_LOCK || rbp_is_stackless(profile, step->stack))
			continue;
		if (rbp_pool_awaited(profile, step->stack) == RBP_NO_POOL)
			return false;
		has_pool = true;
	}
	return has_pool;
}
