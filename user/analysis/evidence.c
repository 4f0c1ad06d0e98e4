#include "analysis/evidence.h"

#include <string.h>

#include "profile/names.h"
#include "profile/waits.h"

struct gatherer {
	struct rbp_breakdown *breakdown;
	const struct rbp_profile *profile;
	const struct rbp_responsible *responsible;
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

	return rbp_leaf_rank(gatherer->responsible, taker) >= rbp_leaf_rank(gatherer->responsible, site) && taker
		       ? taker
		       : site;
}

static void add(struct gatherer *gatherer, enum rbp_subject subject, uint32_t index, int type)
{
	const struct rbp_profile *profile = gatherer->profile;
	const struct rbp_sample *sample = rbp_profile_sample_at(profile, index);

	if (type < 0 || sample->values[type] <= 0)
		return;
	struct rbp_attribution attribution = gatherer->breakdown->samples[index];
	uint32_t leaf = sample->key.stack, site = gatherer->responsible->frames[leaf];

	if (subject == RBP_OF_LOCK_WAIT)
		site = taker_site(gatherer, leaf, site);
	if (subject == RBP_OF_LOCK_BLAME)
		site = section_site(gatherer, site);
	if (subject == RBP_OF_GC && leaf != site && strcmp(rbp_profile_leaf_name(profile, leaf), RBP_FRAME_GC) == 0)
		leaf = rbp_profile_stack_at(profile, leaf)->parent;
	uint32_t key[RBP_ASPECTS] = {
		[RBP_BY_METHOD] = rbp_profile_leaf(profile, site),
		[RBP_BY_LINE] = rbp_profile_stack_at(profile, site)->location,
		[RBP_BY_LEAF] = rbp_profile_leaf(profile, leaf),
		[RBP_BY_PARTY] = attribution.party,
		[RBP_BY_STATE] = attribution.state,
		[RBP_BY_VICTIM] = subject == RBP_OF_GVL_BLAME || subject == RBP_OF_LOCK_BLAME
					  ? rbp_breakdown_victim(gatherer->breakdown, sample)
					  : attribution.party,
	};
	struct rbp_fact *fact = rbp_table_get(&gatherer->evidence.facts[subject], key, NULL);
	rbp_value_add(&fact->value, sample->values[type]);
}

struct rbp_evidence rbp_evidence_gather(struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible)
{
	const struct rbp_profile *profile = breakdown->profile;
	struct gatherer gatherer = { .breakdown = breakdown, .profile = profile, .responsible = responsible };
	int gvl_blame = rbp_profile_find_type(profile, "gvl_blame"),
	    lock_blame = rbp_profile_find_type(profile, "lock_blame");
	int collections = rbp_profile_find_type(profile, "gc_count");

	for (int subject = 0; subject < RBP_SUBJECTS; subject++)
		gatherer.evidence.facts[subject] = RBP_TABLE(struct rbp_fact, key);
	if (breakdown->keys.wall < 0)
		return gatherer.evidence;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		enum rbp_state state = breakdown->samples[i].state;

		if (state >= RBP_GC && state <= RBP_LOCK)
			add(&gatherer, RBP_OF_GC + (state - RBP_GC), i, breakdown->keys.wall);
		else if (state == RBP_STOPPED && breakdown->samples[i].activity == RBP_BUSY)
			add(&gatherer, RBP_OF_STOP, i, breakdown->keys.wall);
		else if (state >= RBP_IO && state <= RBP_WAIT && breakdown->samples[i].activity == RBP_BUSY)
			add(&gatherer, RBP_OF_CHOSEN_WAIT, i, breakdown->keys.wall);
		add(&gatherer, RBP_OF_GVL_BLAME, i, gvl_blame);
		add(&gatherer, RBP_OF_LOCK_BLAME, i, lock_blame);
		add(&gatherer, RBP_OF_COLLECTIONS, i, collections);
	}
	return gatherer.evidence;
}

void rbp_evidence_clear(struct rbp_evidence *evidence)
{
	for (int subject = 0; subject < RBP_SUBJECTS; subject++)
		rbp_table_clear(&evidence->facts[subject]);
}

static int compare_shares(const void *left, const void *right)
{
	const struct rbp_share *a = left, *b = right;

	return a->value != b->value ? (a->value < b->value ? 1 : -1) : memcmp(a->key, b->key, sizeof(a->key));
}

rbp_shares rbp_facts_rank(const struct rbp_table *facts, enum rbp_aspect first, enum rbp_aspect second)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table sums = RBP_TABLE(struct rbp_share, key);
	rbp_shares shares = { 0 };

	RBP_TABLE_EACH(struct rbp_fact, fact, facts) {
		struct rbp_share *sum = rbp_table_get(&sums, (uint32_t[]){ fact->key[first], fact->key[second] }, NULL);

		rbp_value_add(&sum->value, fact->value);
	}
	RBP_TABLE_EACH(struct rbp_share, sum, &sums)
		RBP_VEC_PUSH(&shares, *sum);
	if (shares.count)
		qsort(shares.items, shares.count, sizeof(*shares.items), compare_shares);
	return shares;
}

void rbp_shares_free(rbp_shares *shares)
{
	RBP_VEC_FREE(shares);
}

int64_t rbp_facts_sum(const struct rbp_table *facts, enum rbp_aspect aspect, uint32_t key)
{
	int64_t sum = 0;

	RBP_TABLE_EACH(struct rbp_fact, fact, facts)
		if (fact->key[aspect] == key)
			rbp_value_add(&sum, fact->value);
	return sum;
}

struct rbp_share rbp_facts_heaviest(const struct rbp_table *facts, enum rbp_aspect aspect, uint32_t key,
				    enum rbp_aspect other)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table chosen = RBP_TABLE(struct rbp_fact, key);

	RBP_TABLE_EACH(struct rbp_fact, fact, facts)
		if (fact->key[aspect] == key)
			*(struct rbp_fact *)rbp_table_get(&chosen, fact->key, NULL) = *fact;
	RBP_CLEANUP(rbp_shares_free) rbp_shares shares = rbp_facts_rank(&chosen, aspect, other);
	return shares.count ? shares.items[0] : (struct rbp_share){ 0 };
}
