/* All that is worked out from a profile once, for the findings and the summary's sections to draw on. */
#pragma once
#include "analysis/breakdown.h"
#include "analysis/capacity.h"
#include "analysis/evidence.h"
#include "analysis/memory.h"
#include "analysis/responsible.h"

struct rbp_analysis {
	const struct rbp_profile *profile; /* borrowed */
	bool by_rbperf; /* rather than by another tool */
	/*
	 * The filters as they were typed, or NULL. Statistics are of the whole recording, whatever a filter left of it.
	 */
	const char *filter;
	struct rbp_responsible responsible;
	struct rbp_breakdown breakdown;
	struct rbp_evidence evidence;
	struct rbp_memory memory;
	rbp_requests requests;
	rbp_kept_requests kept;
	rbp_calls_rows calls;
	bool *idle_calls; /* for each of those, whether it waits for work */
	rbp_capacities capacities;
};

struct rbp_analysis rbp_analysis_new(const struct rbp_profile *profile);
void rbp_analysis_clear(struct rbp_analysis *analysis);
/* The sum of a count over all processes. 0 after a filter, as it would not match the samples. */
uint64_t rbp_analysis_process_sum(const struct rbp_analysis *analysis, enum rbp_stat_id id);
