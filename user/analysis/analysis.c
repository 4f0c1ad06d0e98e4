#include "analysis/analysis.h"

#include "profile/names.h"

struct rbp_analysis rbp_analysis_new(const struct rbp_profile *profile)
{
	struct rbp_analysis analysis = {
		.profile = profile,
		.by_rbperf = rbp_profile_find_comment(profile, "rbperf.format"),
		.filter = rbp_profile_find_comment(profile, RBP_COMMENT_FILTER),
		.responsible = rbp_responsible_find(profile),
		.memory = rbp_memory_analyse(profile),
	};

	analysis.breakdown = rbp_breakdown_new(&analysis.responsible);
	analysis.evidence = rbp_evidence_gather(&analysis.breakdown, &analysis.responsible);
	return analysis;
}

void rbp_analysis_clear(struct rbp_analysis *analysis)
{
	rbp_responsible_clear(&analysis->responsible);
	rbp_breakdown_clear(&analysis->breakdown);
	rbp_evidence_clear(&analysis->evidence);
	rbp_memory_clear(&analysis->memory);
}
