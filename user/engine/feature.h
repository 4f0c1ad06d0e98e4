/* What an optional part of a recording does, and when. Any of these may be NULL. */
#pragma once
#include "account/account.h"

struct rbp_engine;
struct target;

struct feature {
	/* Before the first sample, so that it can add sample types. */
	void (*open)(struct rbp_engine *engine);
	/* The target is now known to be Ruby. `parent` is the one that it was forked from, or NULL. */
	void (*adopt)(struct rbp_engine *engine, struct target *target, const struct target *parent);
	/* A record of a kind that the engine does not handle itself. The target may not be Ruby. */
	void (*record)(struct rbp_engine *engine, struct target *target, const struct rbp_record *record);
	/* Each observation, before it is accounted. */
	void (*observe)(struct rbp_engine *engine, struct target *target, struct rbp_observation *observation);
	/* At each sweep, for each live Ruby. */
	void (*poll)(struct rbp_engine *engine, struct target *target, uint64_t now);
	/* A period, the recording or the target has ended: adds its samples to the profile, and starts afresh. */
	void (*flush)(struct rbp_engine *engine, struct target *target);
	/* Likewise to the next checkpoint's sheet, without changing what the recording will have. */
	void (*checkpoint)(struct rbp_engine *engine, struct target *target);
	/*
	 * After some cuts the profile is replaced. Ids that are kept go through the copier, and other caches of them
	 * are dropped. It is called for each Ruby, and then with no target.
	 */
	void (*renew)(struct rbp_engine *engine, struct target *target, struct rbp_copier *copier);
	/* Frees what it keeps for the target, which may never have been adopted. */
	void (*drop)(struct rbp_engine *engine, struct target *target);
	/* Adds its comments to a period's profile, or to a checkpoint's sheet. */
	void (*describe)(const struct rbp_engine *engine, struct rbp_profile *profile);
	/* At the end of each period, after that: warns, and starts its counts afresh. */
	void (*report)(struct rbp_engine *engine);
	void (*close)(struct rbp_engine *engine);
};

extern const struct feature rbp_shares_feature, rbp_context_feature, rbp_native_feature, rbp_allocations_feature,
	rbp_heap_feature;

/* Calls a hook of each feature that is on. */
#define EACH_FEATURE(engine, hook, ...) \
	RBP_VEC_EACH(feature_, &(engine)->features) \
		if ((*feature_)->hook) \
	(*feature_)->hook(engine, ##__VA_ARGS__)
