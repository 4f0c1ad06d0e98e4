#include "analysis/evidence.h"

#include <string.h>

#include "profile/names.h"
#include "profile/waits.h"

struct gatherer {
	struct rbp_breakdown *breakdown;
	const struct rbp_profile *profile;
	const struct rbp_responsible *responsible;
	uint32_t pool_key;
	struct rbp_evidence evidence;
};

/* The method that a critical section calls, rather than the helper in which that method ends up waiting. */
static uint32_t section_site(const struct gatherer *gatherer, uint32_t site)
{
	const struct rbp_profile *profile = gatherer->profile;
	uint32_t called = site;

	for (uint32_t stack = site; stack; stack = rbp_profile_stack_at(profile, stack)->parent) {
		const char *name = rbp_profile_leaf_name(profile, stack);

		if (rbp_ends_with(name, "synchronize"))
			return called;
		if (rbp_leaf_rank(gatherer->responsible, stack) == RBP_RANK_APP && !rbp_starts_with(name, "block "))
			called = stack;
		else if (rbp_leaf_rank(gatherer->responsible, stack) == RBP_RANK_GEM)
			break;
	}
	return site;
}

/* The method that takes a lock which is written in Ruby, rather than the lock's own. */
static uint32_t taker_site(const struct gatherer *gatherer, uint32_t leaf, uint32_t site)
{
	uint32_t taker = gatherer->responsible->frames[rbp_wait_lock_caller(gatherer->profile, leaf)];
	bool is_as_useful = rbp_leaf_rank(gatherer->responsible, taker) >= rbp_leaf_rank(gatherer->responsible, site);

	return taker && is_as_useful ? taker : site;
}

/* The part of the stack that ends in the frame to name for this measure. */
static uint32_t site_of(const struct gatherer *gatherer, enum rbp_measure measure, uint32_t stack)
{
	uint32_t site = gatherer->responsible->frames[stack];

	if (measure == RBP_LOCK_WAIT_TIME)
		return taker_site(gatherer, stack, site);
	return measure == RBP_LOCK_BLAME_TIME ? section_site(gatherer, site) : site;
}

/* `type` is -1 if the profile lacks it. */
static void add_sample(struct gatherer *gatherer, enum rbp_measure measure, uint32_t index, int type)
{
	const struct rbp_profile *profile = gatherer->profile;
	const struct rbp_sample *sample = rbp_profile_sample_at(profile, index);

	if (type < 0 || sample->values[type] <= 0)
		return;
	uint32_t pool = rbp_profile_label(profile, sample->key.labels, gatherer->pool_key).text;

	if (pool && (measure == RBP_LOCK_WAIT_TIME || measure == RBP_LOCK_BLAME_TIME))
		measure = measure == RBP_LOCK_WAIT_TIME ? RBP_POOL_WAIT_TIME : RBP_POOL_BLAME_TIME;
	struct rbp_attribution attribution = gatherer->breakdown->samples[index];
	uint32_t leaf = sample->key.stack, site = site_of(gatherer, measure, leaf);
	bool is_blame =
		measure == RBP_GVL_BLAME_TIME || measure == RBP_LOCK_BLAME_TIME || measure == RBP_POOL_BLAME_TIME;

	/* Every collection ends in [GC], and the frame above that says what asked for it. */
	if (measure == RBP_GC_TIME && leaf != site && strcmp(rbp_profile_leaf_name(profile, leaf), RBP_FRAME_GC) == 0)
		leaf = rbp_profile_stack_at(profile, leaf)->parent;
	uint32_t key[RBP_ASPECTS] = {
		[RBP_BY_METHOD] = rbp_profile_leaf(profile, site),
		[RBP_BY_LINE] = rbp_profile_stack_at(profile, site)->location,
		[RBP_BY_LEAF] = rbp_profile_leaf(profile, leaf),
		[RBP_BY_GROUP] = attribution.group,
		[RBP_BY_STATE] = attribution.state,
		[RBP_BY_VICTIM] = is_blame ? rbp_breakdown_victim(gatherer->breakdown, sample) : attribution.group,
		[RBP_BY_POOL] = pool,
	};
	rbp_tally_add(&gatherer->evidence.of[measure], key, sample->values[type]);
}

/* RBP_MEASURES for time that is no evidence of anything. */
static enum rbp_measure measure_of_time(struct rbp_attribution attribution)
{
	if (attribution.activity != RBP_BUSY)
		return RBP_MEASURES;
	switch (attribution.state) {
	case RBP_GC:
		return RBP_GC_TIME;
	case RBP_RUNNABLE:
		return RBP_RUN_QUEUE_TIME;
	case RBP_GVL_WAIT:
		return RBP_GVL_WAIT_TIME;
	case RBP_LOCK:
		return RBP_LOCK_WAIT_TIME;
	case RBP_STOPPED:
		return RBP_STOPPED_TIME;
	case RBP_IO:
	case RBP_SLEEP:
	case RBP_WAIT:
		return RBP_CHOSEN_WAIT_TIME;
	default:
		return RBP_MEASURES;
	}
}

struct rbp_evidence rbp_evidence_gather(struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible)
{
	const struct rbp_profile *profile = breakdown->profile;
	struct gatherer gatherer = { .breakdown = breakdown,
				     .profile = profile,
				     .responsible = responsible,
				     .pool_key = rbp_label_key(profile, RBP_LABEL_POOL) };
	int gvl_blame = rbp_type_index(profile, RBP_TYPE_GVL_BLAME);
	int lock_blame = rbp_type_index(profile, RBP_TYPE_LOCK_BLAME);
	int collections = rbp_type_index(profile, RBP_TYPE_GC_COUNT);

	for (int measure = 0; measure < RBP_MEASURES; measure++)
		gatherer.evidence.of[measure] = rbp_tally_new();
	if (!rbp_breakdown_has_states(breakdown))
		return gatherer.evidence;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		enum rbp_measure time = measure_of_time(breakdown->samples[i]);

		if (time != RBP_MEASURES)
			add_sample(&gatherer, time, i, breakdown->keys.wall);
		add_sample(&gatherer, RBP_GVL_BLAME_TIME, i, gvl_blame);
		add_sample(&gatherer, RBP_LOCK_BLAME_TIME, i, lock_blame);
		add_sample(&gatherer, RBP_COLLECTION_COUNT, i, collections);
	}
	return gatherer.evidence;
}

void rbp_evidence_clear(struct rbp_evidence *evidence)
{
	for (int measure = 0; measure < RBP_MEASURES; measure++)
		rbp_tally_clear(&evidence->of[measure]);
}
