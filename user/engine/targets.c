#include "engine/targets.h"

#include <string.h>

#include "engine/features.h"
#include "engine/flush.h"
#include "engine/forks.h"
#include "engine/observation.h"
#include "engine/probes.h"
#include "engine/recognition.h"
#include "engine/shares.h"
#include "ruby/objects/ivars.h"

struct target *rbp_target_get(struct rbp_engine *engine, uint64_t id)
{
	struct target_entry *entry = rbp_table_get(&engine->targets, &id, NULL);

	if (!entry->target) {
		uint64_t now = rbp_capture_now(engine->capture);

		entry->target = rbp_alloc(1, sizeof(*entry->target));
		*entry->target = (struct target){ .base = { .id = id, .pid = (int)rbp_target_pid(id), .seen_ns = now },
						  .names = rbp_resolver_cache(),
						  .thread_names = rbp_observation_names(),
						  .look = { .next_ns = now, .unlikely = engine->options.discover },
						  .mn.polled_ns = now };
		engine->next_look_ns = now;
	}
	return entry->target;
}

void rbp_target_thread_ended(struct rbp_engine *engine, const struct rbp_thread *thread, uint64_t end_ns)
{
	struct target *target = rbp_target_get(engine, thread->target);

	RBP_VEC_EACH(listed, &engine->period.totals.threads)
		if (listed->target == thread->target && listed->tid == thread->tid)
			listed->target = 0;
	if (target->base.account)
		rbp_account_thread_end(target->base.account, thread, end_ns);
	if (thread->tid == target->timer.tid)
		target->timer.tid = 0;
	if (!(thread->flags & RBP_THREAD_LAST))
		return;
	rbp_fork_ended(engine, target, thread);
	rbp_recognition_end(engine, target);
	target->base.ended_ns = rbp_capture_now(engine->capture);
	target->look.next_ns = 0;
	rbp_probes_release(engine, target);
	RBP_VEC_EACH(root, &engine->roots)
		if (*root == target->base.pid && !(thread->flags & RBP_THREAD_EXECS))
			*root = engine->roots.items[--engine->roots.count];
}

static void close_ruby(struct rbp_engine *engine, struct target *target)
{
	if (target->base.account)
		rbp_flush_target(engine, target, true);
	rbp_probes_release(engine, target);
	RBP_VEC_FREE(&target->probes);
	rbp_shares_drop(engine, target);
	EACH_FEATURE(target, drop);
	memset(target->features, 0, sizeof(target->features));
	EACH_FEATURE(engine, forget, target->base.id);
	if (target->base.ruby) {
		rbp_capture_set_vm(engine->capture, target->base.id, NULL);
		rbp_ivars_free(&target->base.ruby->ivars);
		engine->rubies--;
	}
	rbp_account_free(&target->base.account);
	rbp_ruby_free(&target->base.ruby);
	rbp_table_clear(&target->names);
	rbp_table_clear(&target->thread_names);
}

void rbp_target_end_ruby(struct rbp_engine *engine, struct target *target)
{
	/* While it is flushed nothing more is read from it. But the kernel has yet to let it go. */
	target->base.ended_ns = rbp_capture_now(engine->capture);
	close_ruby(engine, target);
	target->base.ended_ns = 0;
}

static void close_target(struct rbp_engine *engine, struct target *target)
{
	if (!target->base.ended_ns)
		rbp_recognition_end(engine, target);
	close_ruby(engine, target);
	rbp_table_remove(&engine->targets, &target->base.id);
	free(target->look.failure);
	free(target);
}

void rbp_targets_reap(struct rbp_engine *engine, uint64_t ended_by_ns)
{
	for (uint32_t i = engine->targets.count; i--;) {
		struct target *target = ((struct target_entry *)rbp_table_at(&engine->targets, i))->target;

		if (ended_by_ns == UINT64_MAX || (target->base.ended_ns && target->base.ended_ns <= ended_by_ns))
			close_target(engine, target);
	}
}
