#include "analysis/analysis.h"

#include <string.h>

#include "analysis/idle_calls.h"
#include "profile/statistics.h"

/* Any other filter takes or leaves all of a process's time. */
static bool divides_processes(const char *filter)
{
	static const char *const flags[] = { "--thread", "--state", "--endpoint", "--span",
					     "--victim", "--focus", "--request",  "--slower-than" };

	for (size_t i = 0; filter && i < ARRAY_SIZE(flags); i++)
		if (strstr(filter, flags[i]))
			return true;
	return false;
}

struct rbp_analysis rbp_analysis_new(const struct rbp_profile *profile)
{
	struct rbp_analysis analysis = {
		.profile = profile,
		.by_rbperf = rbp_stat_find(profile, RBP_STAT_FORMAT),
		.filter = rbp_stat_text(profile, RBP_STAT_FILTER),
		.responsible = rbp_responsible_find(profile),
		.memory = rbp_memory_analyse(profile),
		.requests = rbp_requests_read(profile),
		.kept = rbp_kept_read(profile),
		.calls = rbp_calls_read(profile),
	};

	analysis.breakdown = rbp_breakdown_new(&analysis.responsible);
	analysis.idle_calls = rbp_idle_calls_find(&analysis.calls, &analysis.breakdown, &analysis.responsible);
	analysis.evidence = rbp_evidence_gather(&analysis.breakdown, &analysis.responsible);
	if (!divides_processes(analysis.filter) && !rbp_counts_are_partial(profile))
		analysis.capacities = rbp_capacities_of(&analysis.breakdown, &analysis.responsible, &analysis.requests,
							&analysis.kept, &analysis.evidence.of[RBP_POOL_WAIT_TIME]);
	return analysis;
}

uint64_t rbp_analysis_process_sum(const struct rbp_analysis *analysis, enum rbp_stat_id id)
{
	uint64_t sum = 0;

	RBP_STAT_EACH(stat, analysis->profile, id)
		sum += stat->number;
	return analysis->filter ? 0 : sum;
}

void rbp_analysis_clear(struct rbp_analysis *analysis)
{
	rbp_responsible_clear(&analysis->responsible);
	rbp_breakdown_clear(&analysis->breakdown);
	rbp_evidence_clear(&analysis->evidence);
	rbp_memory_clear(&analysis->memory);
	rbp_requests_free(&analysis->requests);
	rbp_kept_free(&analysis->kept);
	RBP_VEC_FREE(&analysis->calls);
	rbp_free(&analysis->idle_calls);
	rbp_capacities_free(&analysis->capacities);
}
