/*
 * Cutting a recording into periods. Every name is an id of one profile, which stays: a cut copies its samples out and
 * empties it of them. Once its names have doubled, a new one takes over with only those that are still in use.
 */
#include "engine/internal.h"

#define MIN_GROWTH_BYTES (256 << 10)
#define ENTRY_BYTES 24 /* about what a table spends on a string, a location or a stack */

static bool is_of_process(const struct rbp_profile *profile, const struct rbp_sample *sample, void *pid)
{
	const struct rbp_label *label = rbp_profile_find_label(profile, sample->key.labels, "pid");

	return label && label->number == *(int *)pid;
}

/* Other processes have samples here only if they wrote some ahead of their time. */
static void deliver(struct rbp_engine *engine, struct target *target, const struct rbp_account_summary *summary,
		    bool last)
{
	const struct rbp_watcher *watcher = &engine->options.watcher;
	struct rbp_profile *profile = engine->accounting.profile;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *part = rbp_profile_new_like(profile);

	rbp_profile_copy(part, profile, is_of_process, &target->pid);
	for (uint32_t i = profile->samples.count; i--;) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		struct rbp_sample_key key = sample->key;

		if (is_of_process(profile, sample, &target->pid))
			rbp_table_remove(&profile->samples, &key);
	}
	part->duration_ns = (int64_t)(rbp_capture_now(engine->capture) - engine->period.start_ns);
	if (summary)
		rbp_statistics_write_target(part, target, summary);
	target->unwanted = !watcher->deliver(watcher->context, target->tag, part, last);
}

void rbp_period_flush(struct rbp_engine *engine, struct target *target, bool last)
{
	if (target->only_spawned) {
		engine->period.ticks += target->fork.ticks;
		target->fork.ticks = 0;
		/* The watcher still needs to hear of its end. */
		if (last && engine->options.watcher.deliver)
			deliver(engine, target, NULL, true);
		return;
	}
	target->was_cut = true;
	if (engine->accounting.unsaved && target->ended_ns)
		EACH_FEATURE(engine, checkpoint, target);
	EACH_FEATURE(engine, flush, target);
	struct rbp_account_summary summary =
		last ? rbp_account_close(target->account) : rbp_account_cut(target->account);

	rbp_statistics_add(engine, target, &summary);
	if (engine->accounting.unsaved)
		rbp_checkpoint_account(engine, target, true);
	if (engine->options.watcher.deliver)
		deliver(engine, target, &summary, last);
}

uint64_t rbp_period_read_totals(struct rbp_engine *engine,
				void (*give)(struct rbp_account *, const struct rbp_thread *, uint64_t))
{
	rbp_engine_note_gc(engine);
	uint64_t cut_ns = rbp_capture_now(engine->capture);

	rbp_capture_totals(engine->capture, &engine->totals);
	/* Whatever led to these totals must be in the accounts. A thread that ends meanwhile is struck off. */
	rbp_capture_drain(engine->capture);
	RBP_VEC_EACH(thread, &engine->totals.threads) {
		const struct target_entry *entry = rbp_table_find(&engine->targets, &thread->target);

		if (entry && entry->target->account && !entry->target->ended_ns)
			give(entry->target->account, thread, cut_ns);
	}
	engine->totals.threads.count = 0;
	return cut_ns;
}

static struct rbp_profile *take_period(struct rbp_profile *profile)
{
	struct rbp_profile *period = rbp_profile_duplicate(profile);

	rbp_table_clear(&profile->samples);
	rbp_pool_clear(&profile->label_sets);
	rbp_pool_add(&profile->label_sets, "", 0);
	profile->comments.count = 0;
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
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets) {
		struct target *target = entry->target;

		if (!target->account)
			continue;
		RBP_VEC_PUSH(&caches, &target->names);
		rbp_table_clear(&target->thread_names);
		target->thread_name_count = 0;
		rbp_account_renew(target->account, &copier);
		EACH_FEATURE(engine, renew, target, &copier);
	}
	EACH_FEATURE(engine, renew, NULL, &copier);
	rbp_resolver_renew(&engine->resolver, caches.items, caches.count, &copier);
	RBP_VEC_FREE(&caches);
	rbp_debug("Renewed the table of names: %u of %u stacks are still in use", copier.to->stacks.count,
		  old->stacks.count);
	engine->renewed_bytes = name_bytes(engine);
}

struct rbp_profile *rbp_engine_cut(struct rbp_engine *engine)
{
	rbp_capture_drain(engine->capture);
	rbp_engine_poll(engine, engine->accounting.long_offcpu_ns);
	uint64_t cut_ns = rbp_period_read_totals(engine, rbp_account_thread_cut);

	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (entry->target->account)
			rbp_period_flush(engine, entry->target, false);
	rbp_statistics_write(engine, cut_ns);
	struct rbp_profile *period = take_period(engine->accounting.profile);

	engine->accounting.profile->start_ns = (int64_t)cut_ns + engine->accounting.wall_offset_ns;
	if (name_bytes(engine) > 2 * engine->renewed_bytes + MIN_GROWTH_BYTES)
		renew(engine);
	if (engine->options.discover)
		rbp_discovery_prune(engine);
	return period;
}
