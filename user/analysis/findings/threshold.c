#include "analysis/findings/threshold.h"

static bool reaches(double lost_ns, double percent, int64_t whole_ns)
{
	return 100 * lost_ns >= percent * (double)whole_ns;
}

bool rbp_loss_is_long(const struct rbp_analysis *analysis, double lost_ns, double percent_of_duration)
{
	return lost_ns >= RBP_LEAST_LOSS_NS && reaches(lost_ns, percent_of_duration, analysis->profile->duration_ns);
}

static bool hurt_an_endpoint(const struct rbp_analysis *analysis, const struct rbp_tally *losses, double share,
			     const struct rbp_threshold *threshold)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares victims = rbp_tally_rank(losses, RBP_BY_VICTIM);

	RBP_VEC_EACH(victim, &victims) {
		const struct rbp_group *group = rbp_group_at(&analysis->breakdown, victim->key);
		int64_t work_ns = threshold->against_cpu ? rbp_cpu_time(&group->busy) : group->busy.total_ns;
		double lost_ns = share * (1 - threshold->chance) * (double)victim->value;

		if (group->key.kind != RBP_GROUP_ENDPOINT)
			continue;
		if (rbp_loss_is_long(analysis, lost_ns, threshold->of_duration) &&
		    reaches(lost_ns, threshold->of_endpoint, work_ns))
			return true;
	}
	return false;
}

static bool hurt_all_work(const struct rbp_analysis *analysis, const struct rbp_tally *losses, double share,
			  const struct rbp_threshold *threshold)
{
	const struct rbp_state_times *busy = &analysis->breakdown.busy;
	int64_t work_ns = threshold->against_cpu ? rbp_cpu_time(busy) : busy->total_ns - analysis->breakdown.standby_ns;
	double lost_ns = share * (double)rbp_tally_total(losses);

	return rbp_loss_is_long(analysis, lost_ns, threshold->of_duration) &&
	       reaches(lost_ns, threshold->of_all_work, work_ns);
}

bool rbp_losses_are_notable(const struct rbp_analysis *analysis, const struct rbp_tally *losses, double share,
			    const struct rbp_threshold *threshold)
{
	return hurt_all_work(analysis, losses, share, threshold) ||
	       hurt_an_endpoint(analysis, losses, share, threshold);
}
