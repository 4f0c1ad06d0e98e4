#include "format/input_limits.h"

#include <errno.h>

#include "profile/class_growth.h"
#include "profile/stat_sums.h"
#include "profile/statistics.h"
#include "profile/types.h"

/* Another tool's comments may hold any number, so only rbperf's own statistics are checked. */
static bool fits(const struct rbp_profile *profile)
{
	return rbp_type_over(profile, INT64_MAX) < 0 && rbp_class_growth_fits(profile) &&
	       (!rbp_stat_find(profile, RBP_STAT_FORMAT) || rbp_stats_fit(profile));
}

int rbp_input_check(const struct rbp_profile *profile, const char *name, struct rbp_error *err)
{
	if (rbp_stat_number(profile, RBP_STAT_FORMAT) > RBP_PROFILE_FORMAT)
		return rbp_fail(err, -ENOTSUP, "upgrade rbperf", "%s was written in a newer format", name);
	if (!fits(profile))
		return rbp_fail(err, -ERANGE, "pass a whole pprof or folded file, such as `rbperf record` writes",
				"%s has numbers that are too large: a sum is over the limit of 2^63", name);
	return 0;
}
