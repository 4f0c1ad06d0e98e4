#include "engine/recognition.h"

#include <errno.h>

#include "engine/candidates.h"
#include "engine/features.h"
#include "engine/forks.h"
#include "engine/probes.h"
#include "engine/shares.h"
#include "proc/stable_ids.h"
#include "ruby/attach/attach.h"
#include "ruby/objects/ivars.h"

#define LOAD_PATIENCE_NS (5 * RBP_SECOND) /* for a VM to be mapped */
#define UNLIKELY_PATIENCE_NS (2 * RBP_SECOND) /* likewise, in a program that is not named like Ruby */
#define GVL_PATIENCE_NS (200 * RBP_MS)
#define BOOT_PATIENCE_NS (2 * RBP_SECOND) /* for a VM to pass its check */
#define BOOT_NS (200 * RBP_MS) /* one that fails for longer has not been starting all that time */
#define MAX_CODE_LOOK_STEP_NS RBP_SECOND

static void warn_of_limits(struct rbp_engine *engine, const struct target *target)
{
	static const char fix[] = "install this Ruby's debug symbols, or pass --layout";

	if (!(target->base.ruby->vm.flags & RBP_VM_STATES) && rbp_is_first_time(&engine->warned.states))
		rbp_warn(fix, "the GVL of PID %d is not where the layout says: its waits are `unknown`, with no blame",
			 target->base.pid);
	if (!target->base.ruby->vm.gc_minor && rbp_is_first_time(&engine->warned.gc))
		rbp_warn("upgrade rbperf",
			 "the GC counters of PID %d failed their check: its collections have no gc_type",
			 target->base.pid);
}

/* `original` is the target whose present state this one has a copy of, or NULL. */
static void adopt(struct rbp_engine *engine, struct target *target, const struct target *original,
		  struct rbp_ruby *ruby, const struct rbp_gc *gc)
{
	const struct target *parent = rbp_fork_parent(engine, target);

	engine->rubies++;
	target->base.ruby = ruby;
	target->instance = rbp_stable_id_of_process(&ruby->process, target->base.id);
	target->look.next_ns = 0;
	target->base.account = rbp_account_new(&engine->accounting, target->base.pid, gc);
	target->timer.sought_ns = rbp_capture_now(engine->capture);
	target->timer.pointer = original ? original->timer.pointer : 0;
	rbp_account_set_timer(target->base.account, target->timer.pointer);
	ruby->ivars =
		rbp_ivars_new(rbp_capture_ivar_cache(engine->capture), original ? original->base.ruby->ivars : NULL);
	rbp_probes_add_own(target);
	if (engine->options.watcher.tag)
		target->tag =
			engine->options.watcher.tag(engine->options.watcher.context, ruby, parent ? parent->tag : NULL);
	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		if (engine->features[id] && rbp_features[id]->adopt)
			target->features[id] =
				rbp_features[id]->adopt(engine->features[id], &target->base, original != NULL,
							original ? original->features[id] : NULL);
	ruby->vm.flags &= ~RBP_VM_SPAWNING;
	engine->period.counts.refused -= target->look.refused && engine->period.counts.refused;
	target->look.refused = target->room.awaited = false;
	target->room.lacks_vm = !rbp_capture_set_vm(engine->capture, target->base.id, &ruby->vm);
	warn_of_limits(engine, target);
	/* Its threads may have fallen asleep before it was recognised. */
	ask_for_thread_table(engine);
}

static void refuse(struct rbp_engine *engine, struct target *target, const struct rbp_error *why)
{
	if (target->look.refused)
		return;
	target->look.refused = true;
	if (!engine->period.counts.refused++ || engine->options.discover)
		rbp_warn(why->fix, "%s; it is left out", why->cause);
	engine->last_refusal = *why;
}

/* After a look that failed with `ret`. */
static void plan_next_look(struct rbp_engine *engine, struct target *target, int ret, const struct rbp_error *err,
			   uint64_t now)
{
	const struct rbp_timing *timing = &engine->timing;
	uint64_t age = now - target->base.seen_ns;
	bool may_be_booting =
		ret == -EAGAIN && (!target->look.failing_ns || now - target->look.failing_ns < BOOT_PATIENCE_NS);

	if (ret == -ENOEXEC && target->look.unlikely) {
		target->look.next_ns =
			age < UNLIKELY_PATIENCE_NS ? now + RBP_MAX(4 * age, timing->unlikely_look_ns) : 0;
	} else if (ret == -ENOEXEC && age < LOAD_PATIENCE_NS) {
		target->look.next_ns = now + timing->look_step_ns + age / 2;
	} else if (may_be_booting) {
		target->look.failing_ns = target->look.failing_ns ? target->look.failing_ns : now;
		target->look.next_ns = now + timing->look_step_ns + (now - target->look.failing_ns) / 8;
		target->look.failure = target->look.failure ? target->look.failure : rbp_alloc(1, sizeof(*err));
		*target->look.failure = *err;
	} else if (ret != -ENOEXEC && ret != -ESRCH) {
		refuse(engine, target, err);
	}
}

static void recognise(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct rbp_ruby *ruby = NULL;
	struct rbp_error err;
	uint64_t age = now - target->base.seen_ns;

	if (target->room.awaited && !rbp_shares_admit(engine, target, now))
		return;
	int ret = rbp_candidates_admit_target(engine, target)
			  ? rbp_ruby_attach(target->base.pid, engine->binaries, &ruby, &err)
			  : -ESRCH;

	if (!ret && !rbp_shares_admit(engine, target, now)) {
		rbp_ruby_free(&ruby);
		return;
	}
	/* In 2.x the GVL is the last thing that a starting VM sets up. */
	if (!ret && target->base.from_exec && !(ruby->vm.flags & RBP_VM_STATES) && age < GVL_PATIENCE_NS) {
		rbp_ruby_free(&ruby);
		target->look.next_ns = now + engine->timing.look_step_ns;
		return;
	}
	target->look.next_ns = 0;
	target->look.last_ns = now;
	if (!ret) {
		struct rbp_gc gc = rbp_ruby_gc(ruby);

		rbp_debug("PID %d is Ruby, with the layout from %s", target->base.pid, ruby->binary->layout_source);
		/* Its collections so far are part of the recording, but no tick of them is. */
		if (target->base.from_exec)
			gc.count = gc.major_count = 0;
		adopt(engine, target, NULL, ruby, &gc);
		rbp_probes_update(engine, target, now);
	} else {
		plan_next_look(engine, target, ret, &err, now);
	}
}

void rbp_recognition_look(struct rbp_engine *engine, uint64_t now)
{
	engine->next_look_ns = UINT64_MAX;
	EACH_TARGET(target, engine) {
		if (target->look.next_ns && target->look.next_ns <= now)
			recognise(engine, target, now);
		if (target->look.next_ns)
			engine->next_look_ns = RBP_MIN(engine->next_look_ns, target->look.next_ns);
	}
}

static void plan_first_look(struct rbp_engine *engine, struct target *target, uint64_t began_ns)
{
	/* On a whole host its record may have waited, and it is then given its full time from now. */
	uint64_t from_ns = engine->options.discover ? target->base.seen_ns : began_ns;

	if (target->look.unlikely)
		target->look.next_ns = from_ns + engine->timing.unlikely_look_ns;
	else if (engine->timing.first_look_ns)
		target->look.next_ns = from_ns + engine->timing.first_look_ns;
}

static void inherit(struct rbp_engine *engine, struct target *target, const struct target *parent,
		    const struct rbp_target_record *record)
{
	if ((record->is_ruby || parent->room.awaited) && !rbp_shares_admit(engine, target, target->base.seen_ns))
		return;
	if (!parent->base.ruby) {
		/* The copy of a program that is known not to be Ruby is not Ruby either, until it maps more code. */
		if (!parent->look.next_ns && !parent->look.refused)
			target->look.next_ns = 0;
		return;
	}
	if (!record->is_ruby && (parent->base.ruby->vm.flags & RBP_VM_SPAWNING))
		return;
	target->names = rbp_table_copy(&parent->names);
	adopt(engine, target, parent, rbp_ruby_fork(parent->base.ruby, target->base.pid), &record->gc);
	RBP_VEC_EACH(slot, &target->probes)
		slot->not_before_ns = RBP_MAX(slot->not_before_ns, record->header.time_ns + RBP_FORK_PROBE_DELAY_NS);
}

void rbp_recognition_announced(struct rbp_engine *engine, struct target *target, const struct rbp_target_record *record)
{
	const struct target *parent = find_target(engine, record->parent);

	target->base.from_exec = !record->parent;
	target->base.family = record->family;
	target->fork.parent = record->parent;
	target->launched = target->base.from_exec && engine->options.launching;
	target->look.unlikely = !record->likely;
	target->look.named_ruby = record->is_ruby;
	/* In a time namespace a record's time can be a little ahead of the clock, so no delay means no time at all. */
	if (engine->timing.probe_delay_ns)
		target->probes_from_ns = record->header.time_ns + engine->timing.probe_delay_ns;
	if (target->look.next_ns)
		plan_first_look(engine, target, record->header.time_ns);
	rbp_candidates_announced(engine, target, parent);
	if (parent && !target->base.ruby && !target->left_out)
		inherit(engine, target, parent, record);
}

void rbp_recognition_code_changed(struct rbp_engine *engine, struct target *target)
{
	uint64_t step_ns = RBP_MIN(rbp_excess(target->look.last_ns, target->base.seen_ns) / 8, MAX_CODE_LOOK_STEP_NS);
	uint64_t due_ns = RBP_MAX(target->look.last_ns + step_ns, target->base.seen_ns + engine->timing.code_look_ns);

	if (target->left_out) {
		rbp_candidates_hint(engine, target->base.pid);
		return;
	}
	/* A program can load libruby long before it starts the VM, which loads more. */
	if (target->base.ruby || (target->look.refused && !target->look.failure) || target->base.ended_ns)
		return;
	target->look.failing_ns = target->look.refused ? 0 : target->look.failing_ns;
	target->look.next_ns = target->look.next_ns ? RBP_MIN(target->look.next_ns, due_ns) : due_ns;
	engine->next_look_ns = RBP_MIN(engine->next_look_ns, target->look.next_ns);
}

void rbp_recognition_end(struct rbp_engine *engine, struct target *target)
{
	if (target->base.ruby || target->look.refused || target->fork.only_spawned || target->left_out)
		return;
	if (target->look.failure && target->look.last_ns - target->look.failing_ns >= BOOT_NS) {
		refuse(engine, target, target->look.failure);
	} else if (target->look.failure || (target->look.next_ns && target->look.named_ruby)) {
		/* Any check can fail while a VM starts or shuts down, so only a failure that lasts is told. */
		engine->period.counts.missed++;
		if (!engine->last_refusal.cause[0])
			rbp_error_set(&engine->last_refusal, "see the command's own output, or give it more to do",
				      "PID %d ran Ruby too briefly to be read", target->base.pid);
	}
}
