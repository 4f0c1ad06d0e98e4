#include "analysis/findings/told.h"

#include <string.h>

#include "analysis/findings/threshold.h"

#define MAX_DEPTH 1024 /* of a stack's frames that are looked at */

struct lock_holder {
	struct holder_key {
		uint32_t location, group;
	} key;
	int64_t blame_ns;
};

bool rbp_is_same_line(struct rbp_place one, struct rbp_place other)
{
	return one.line == other.line && *one.file && strcmp(one.file, other.file) == 0;
}

bool rbp_stack_has_line(const struct rbp_profile *profile, uint32_t stack, uint32_t location)
{
	struct rbp_place place = rbp_place_of(profile, location);

	for (int depth = 0; stack && depth < MAX_DEPTH; stack = rbp_profile_stack_at(profile, stack)->parent, depth++)
		if (rbp_is_same_line(rbp_place_of(profile, rbp_profile_stack_at(profile, stack)->location), place))
			return true;
	return false;
}

struct rbp_told rbp_told_new(const struct rbp_analysis *analysis, const rbp_findings *findings)
{
	const struct rbp_profile *profile = analysis->profile;
	struct rbp_told told = { analysis, findings, RBP_TABLE(struct lock_holder, key) };
	int type = rbp_type_index(profile, RBP_TYPE_LOCK_BLAME);

	if (type < 0 || !analysis->breakdown.samples || !rbp_finding_of(findings, RBP_FINDING_LOCK))
		return told;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (sample->values[type] <= 0)
			continue;
		struct holder_key key = { .location =
						  rbp_app_line_of(&analysis->responsible, sample->key.stack).location,
					  .group = analysis->breakdown.samples[i].group };
		struct lock_holder *holder = rbp_table_get(&told.lock_holders, &key, NULL);

		rbp_value_add(&holder->blame_ns, sample->values[type]);
	}
	return told;
}

void rbp_told_clear(struct rbp_told *told)
{
	rbp_table_clear(&told->lock_holders);
}

static int64_t time_of(const rbp_group_times *times, const struct rbp_group *group)
{
	RBP_VEC_EACH(time, times)
		if (time->group == group)
			return time->ns;
	return 0;
}

static bool tells(const struct rbp_finding *finding, const struct rbp_culprit *culprit, struct rbp_group_time loss)
{
	switch (finding->kind) {
	case RBP_FINDING_POOL:
		return time_of(&culprit->groups, loss.group) > 0;
	case RBP_FINDING_TAIL:
		return time_of(&culprit->groups, loss.group) > 0 || time_of(&finding->victims, loss.group) > 0;
	case RBP_FINDING_N_PLUS_ONE:
	case RBP_FINDING_SLOW_CALL:
		return time_of(&finding->victims, loss.group) > loss.ns / 2;
	default:
		return false;
	}
}

bool rbp_loss_is_told(const struct rbp_told *told, uint32_t location, struct rbp_group_time loss)
{
	struct rbp_place place = rbp_place_of(told->analysis->profile, location);
	struct holder_key key = { location, rbp_table_index(&told->analysis->breakdown.groups, loss.group) };
	const struct lock_holder *holder = rbp_table_find(&told->lock_holders, &key);

	RBP_VEC_EACH(finding, told->findings)
		RBP_VEC_EACH(culprit, &finding->culprits)
			if (rbp_is_same_line(culprit->place, place) && tells(finding, culprit, loss))
				return true;
	return holder && holder->blame_ns >= RBP_LEAST_LOSS_NS;
}
