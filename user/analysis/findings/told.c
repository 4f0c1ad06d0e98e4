#include "analysis/findings/told.h"

#include <string.h>

#include "analysis/findings/threshold.h"

#define MAX_DEPTH 1024 /* of a stack's frames that are looked at */

static bool is_same_line(struct rbp_place one, struct rbp_place other)
{
	return one.line == other.line && *one.file && strcmp(one.file, other.file) == 0;
}

bool rbp_stack_has_line(const struct rbp_profile *profile, uint32_t stack, uint32_t location)
{
	struct rbp_place place = rbp_place_of(profile, location);

	for (int depth = 0; stack && depth < MAX_DEPTH; stack = rbp_profile_stack_at(profile, stack)->parent, depth++)
		if (is_same_line(rbp_place_of(profile, rbp_profile_stack_at(profile, stack)->location), place))
			return true;
	return false;
}

static bool is_culprit(const rbp_findings *findings, struct rbp_place place)
{
	RBP_VEC_EACH(finding, findings) {
		if (finding->kind != RBP_FINDING_N_PLUS_ONE && finding->kind != RBP_FINDING_TAIL &&
		    finding->kind != RBP_FINDING_SLOW_CALL && finding->kind != RBP_FINDING_POOL)
			continue;
		RBP_VEC_EACH(culprit, &finding->culprits)
			if (is_same_line(culprit->place, place))
				return true;
	}
	return false;
}

/* Whether the line held a lock for a good part of the time that a finding says was lost to one. */
static bool is_cause_of_lock_waits(const struct rbp_analysis *analysis, const rbp_findings *findings, uint32_t location)
{
	const struct rbp_profile *profile = analysis->profile;
	int type = rbp_type_index(profile, RBP_TYPE_LOCK_BLAME);
	int64_t blame_ns = 0;

	if (type < 0 || !rbp_finding_of(findings, RBP_FINDING_LOCK))
		return false;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (sample->values[type] > 0 &&
		    rbp_app_line_of(&analysis->responsible, sample->key.stack).location == location)
			rbp_value_add(&blame_ns, sample->values[type]);
	}
	return blame_ns >= RBP_LEAST_LOSS_NS;
}

bool rbp_line_is_told(const struct rbp_analysis *analysis, const rbp_findings *findings, uint32_t location)
{
	return is_culprit(findings, rbp_place_of(analysis->profile, location)) ||
	       is_cause_of_lock_waits(analysis, findings, location);
}
