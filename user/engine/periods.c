/*
 * Cutting a recording into periods. Every name is an id of one profile, which stays: a cut copies its samples out and
 * empties it of them. Once its names have doubled, a new one takes over with only those that are still in use.
 */
#include "engine/discovery.h"
#include "engine/engine.h"
#include "engine/features.h"
#include "engine/flush.h"
#include "engine/poll.h"
#include "engine/statistics.h"
#include "engine/totals.h"
#include "profile/statistics.h"

#define MIN_GROWTH_BYTES (256 << 10)
#define ENTRY_BYTES 24 /* about what a table spends on a string, a location or a stack */

static struct rbp_profile *take_period(struct rbp_profile *profile)
{
	struct rbp_profile *period = rbp_profile_duplicate(profile);

	rbp_table_clear(&profile->samples);
	rbp_pool_clear(&profile->label_sets);
	rbp_pool_add(&profile->label_sets, "", 0);
	rbp_stats_drop_all(profile);
	return period;
}

static size_t name_bytes(const struct rbp_engine *engine)
{
	const struct rbp_profile *profile = engine->accounting.profile;

	return profile->strings.bytes + engine->resolver.line_tables.bytes +
	       ENTRY_BYTES * (profile->strings.entries.count + profile->locations.count + profile->stacks.count);
}

static void renew(struct rbp_engine *engine)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *old = engine->accounting.profile;
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(rbp_profile_new_like(old), old);
	RBP_VEC(struct rbp_table *) caches = { 0 };

	engine->accounting.profile = copier.to;
	EACH_TARGET(target, engine) {
		if (!target->base.account)
			continue;
		RBP_VEC_PUSH(&caches, &target->names);
		rbp_table_clear(&target->thread_names);
		target->thread_name_count = 0;
		rbp_account_renew(target->base.account, &copier);
		EACH_FEATURE(target, renew_target, &copier);
	}
	EACH_FEATURE(engine, renew, &copier);
	rbp_resolver_renew(&engine->resolver, caches.items, caches.count, &copier);
	RBP_VEC_FREE(&caches);
	rbp_debug("Renewed the table of names: %u of %u stacks are still in use", copier.to->stacks.count,
		  old->stacks.count);
	engine->period.renewed_bytes = name_bytes(engine);
}

struct rbp_profile *rbp_engine_cut(struct rbp_engine *engine)
{
	rbp_capture_drain(engine->capture);
	rbp_engine_poll(engine, engine->accounting.long_offcpu_ns);
	uint64_t cut_ns = rbp_totals_read(engine, rbp_account_thread_cut);

	EACH_TARGET(target, engine)
		if (target->base.account)
			rbp_flush_target(engine, target, false);
	rbp_statistics_write(engine, cut_ns);
	struct rbp_profile *period = take_period(engine->accounting.profile);

	engine->accounting.profile->start_ns = (int64_t)cut_ns + engine->accounting.wall_offset_ns;
	if (name_bytes(engine) > 2 * engine->period.renewed_bytes + MIN_GROWTH_BYTES)
		renew(engine);
	if (engine->discovery)
		rbp_discovery_prune(engine);
	return period;
}
