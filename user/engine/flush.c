#include "engine/flush.h"

#include "engine/features.h"
#include "engine/statistics.h"

static bool is_of_process(const struct rbp_profile *profile, const struct rbp_sample *sample, void *pid)
{
	const struct rbp_label *label = rbp_label_find(profile, sample->key.labels, RBP_LABEL_PID);

	return label && label->number == *(int *)pid;
}

/* Other processes have samples here only if they wrote some ahead of their time. */
static void deliver(struct rbp_engine *engine, struct target *target, const struct rbp_account_summary *summary,
		    bool last)
{
	const struct rbp_watcher *watcher = &engine->options.watcher;
	struct rbp_profile *profile = engine->accounting.profile;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *part = rbp_profile_new_like(profile);

	rbp_profile_copy(part, profile, is_of_process, &target->base.pid);
	for (uint32_t i = profile->samples.count; i--;) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		struct rbp_sample_key key = sample->key;

		if (is_of_process(profile, sample, &target->base.pid))
			rbp_table_remove(&profile->samples, &key);
	}
	part->duration_ns = (int64_t)(rbp_capture_now(engine->capture) - engine->period.start_ns);
	if (summary)
		rbp_statistics_write_target(part, target, summary);
	target->unwanted = !watcher->deliver(watcher->context, target->tag, part, last);
}

void rbp_flush_unsaved(struct rbp_engine *engine, struct target *target, bool last)
{
	struct rbp_account_summary summary = rbp_account_checkpoint(target->base.account, last);

	rbp_statistics_add_unsaved(engine, target, &summary);
}

void rbp_flush_target(struct rbp_engine *engine, struct target *target, bool last)
{
	if (target->fork.only_spawned) {
		engine->period.ticks += target->fork.ticks;
		target->fork.ticks = 0;
		/* The watcher still needs to hear of its end. */
		if (last && engine->options.watcher.deliver)
			deliver(engine, target, NULL, true);
		return;
	}
	target->was_cut = true;
	target->base.is_closing = last;
	if (engine->accounting.unsaved && target->base.ended_ns)
		EACH_FEATURE(target, checkpoint);
	EACH_FEATURE(target, flush);
	struct rbp_account_summary summary =
		last ? rbp_account_close(target->base.account) : rbp_account_cut(target->base.account);

	rbp_statistics_add(engine, target, &summary);
	if (engine->accounting.unsaved)
		rbp_flush_unsaved(engine, target, true);
	if (engine->options.watcher.deliver)
		deliver(engine, target, &summary, last);
}
