/* The life of a target: heard of, recognised as Ruby or not, ended, closed. */
#include <errno.h>

#include "engine/internal.h"
#include "proc/identity.h"
#include "ruby/attach/attach.h"
#include "ruby/vm/sites.h"

/* A new program needs a moment to map libruby and start its VM. */
#define FIRST_RETRY_NS RBP_MS
#define MAX_RETRY_STEP_NS (8 * RBP_MS)
#define LOAD_PATIENCE_NS (5 * RBP_SECOND)
/* Of the programs that are not named like Ruby, most are gone before their first look, and the rest get a few. */
#define UNLIKELY_DELAY_NS (20 * RBP_MS)
#define DISCOVERED_DELAY_NS (100 * RBP_MS)
#define UNLIKELY_PATIENCE_NS (2 * RBP_SECOND)
#define GVL_PATIENCE_NS (200 * RBP_MS)
#define BOOT_PATIENCE_NS (2 * RBP_SECOND)
#define BOOT_NS (200 * RBP_MS) /* a VM that fails its check for longer has not been starting all that time */
#define MAX_CODE_LOOK_STEP_NS RBP_SECOND
/* A probe is not worth its removal in a process that is about to exec or exit. */
#define FORK_PROBE_DELAY_NS (20 * RBP_MS)
/* Among all of a host's Rubies many are short scripts, and a probe costs more the more processes share its file. */
#define DISCOVERED_PROBE_DELAY_NS RBP_SECOND
#define LOOKS_PER_TICK 8

/* On a whole host, a VM that starts is watched only as closely as the sampling rate makes worthwhile. */
static uint64_t retry_step(const struct rbp_engine *engine)
{
	uint64_t step_ns = RBP_SECOND / engine->options.frequency_hz / LOOKS_PER_TICK;

	return engine->options.discover ? RBP_MIN(RBP_MAX(step_ns, FIRST_RETRY_NS), MAX_RETRY_STEP_NS) : FIRST_RETRY_NS;
}

static uint64_t unlikely_delay(const struct rbp_engine *engine)
{
	return engine->options.discover ? DISCOVERED_DELAY_NS : UNLIKELY_DELAY_NS;
}

struct target *rbp_target_get(struct rbp_engine *engine, uint64_t id)
{
	struct target_entry *entry = rbp_table_get(&engine->targets, &id, NULL);

	if (!entry->target) {
		uint64_t now = rbp_capture_now(engine->capture);

		entry->target = rbp_alloc(1, sizeof(*entry->target));
		*entry->target = (struct target){ .id = id,
						  .pid = (int)rbp_target_pid(id),
						  .names = rbp_resolver_cache(),
						  .thread_names = rbp_observation_names(),
						  .unlikely = engine->options.discover,
						  .seen_ns = now,
						  .parked_polled_ns = now,
						  .retry_ns = now };
		engine->next_retry_ns = now;
	}
	return entry->target;
}

static void warn_of_limits(struct rbp_engine *engine, const struct target *target)
{
	static const char fix[] = "install this Ruby's debug symbols, or pass --layout";

	if (!(target->ruby->vm.flags & RBP_VM_STATES) && first_warning(engine, WARNED_STATES))
		rbp_warn(fix, "the GVL of PID %d is not where the layout says: its waits are `unknown`, with no blame",
			 target->pid);
	if (!target->ruby->vm.gc_minor && first_warning(engine, WARNED_GC))
		rbp_warn("upgrade rbperf",
			 "the GC counters of PID %d failed their check: its collections have no gc_type", target->pid);
}

/* `original` is the target whose present state this one has a copy of, or NULL. */
static void adopt(struct rbp_engine *engine, struct target *target, const struct target *original,
		  struct rbp_ruby *ruby, const struct rbp_gc *gc)
{
	const struct target *parent = rbp_fork_parent(engine, target);

	engine->rubies++;
	target->ruby = ruby;
	target->instance = rbp_identity_of_process(&ruby->process, target->id);
	target->retry_ns = 0;
	target->account = rbp_account_new(&engine->accounting, target->pid, gc);
	target->timer.sought_ns = rbp_capture_now(engine->capture);
	target->timer.pointer = original ? original->timer.pointer : 0;
	rbp_account_set_timer(target->account, target->timer.pointer);
	if (rbp_sites_handoff_needed(ruby))
		ruby->vm.flags |= RBP_VM_SCAN_QUEUE;
	if (engine->options.watcher.tag)
		target->tag =
			engine->options.watcher.tag(engine->options.watcher.context, ruby, parent ? parent->tag : NULL);
	EACH_FEATURE(engine, adopt, target, original);
	ruby->vm.flags &= ~RBP_VM_SPAWNING;
	engine->refused -= target->refused && engine->refused;
	target->refused = target->crowded_out = false;
	target->lacks.vm = !rbp_capture_set_vm(engine->capture, target->id, &ruby->vm);
	warn_of_limits(engine, target);
	/* Its threads may have fallen asleep before it was recognised. */
	engine->thread_table_reads_due = 2;
}

static void refuse(struct rbp_engine *engine, struct target *target, const struct rbp_error *why)
{
	if (target->refused)
		return;
	target->refused = true;
	if (!engine->refused++ || engine->options.discover)
		rbp_warn(why->fix, "%s; it is left out", why->cause);
	engine->last_refusal = *why;
}

static void recognise(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct rbp_ruby *ruby = NULL;
	struct rbp_error err;
	uint64_t age = now - target->seen_ns;

	if (target->crowded_out && !rbp_shares_admit(engine, target, now))
		return;
	int ret = rbp_selection_admits_target(engine, target)
			  ? rbp_ruby_attach(target->pid, engine->binaries, &ruby, &err)
			  : -ESRCH;

	if (!ret && !rbp_shares_admit(engine, target, now)) {
		rbp_ruby_free(&ruby);
		return;
	}
	/* In 2.x the GVL is the last thing that a starting VM sets up. */
	if (!ret && target->from_exec && !(ruby->vm.flags & RBP_VM_STATES) && age < GVL_PATIENCE_NS) {
		rbp_ruby_free(&ruby);
		target->retry_ns = now + retry_step(engine);
		return;
	}
	target->retry_ns = 0;
	target->looked_ns = now;
	if (!ret) {
		struct rbp_gc gc = rbp_ruby_gc(ruby);

		rbp_debug("PID %d is Ruby, with the layout from %s", target->pid, ruby->binary->layout_source);
		/* Its collections so far are part of the recording, but no tick of them is. */
		if (target->from_exec)
			gc.count = gc.major_count = 0;
		adopt(engine, target, NULL, ruby, &gc);
		rbp_probes_update(engine, target, now);
	} else if (ret == -ENOEXEC && target->unlikely) {
		target->retry_ns = age < UNLIKELY_PATIENCE_NS ? now + RBP_MAX(4 * age, unlikely_delay(engine)) : 0;
	} else if (ret == -ENOEXEC && age < LOAD_PATIENCE_NS) {
		target->retry_ns = now + retry_step(engine) + age / 2;
	} else if (ret == -EAGAIN && (!target->failing_ns || now - target->failing_ns < BOOT_PATIENCE_NS)) {
		target->failing_ns = target->failing_ns ? target->failing_ns : now;
		target->retry_ns = now + retry_step(engine) + (now - target->failing_ns) / 8;
		target->failure = target->failure ? target->failure : rbp_alloc(1, sizeof(err));
		*target->failure = err;
	} else if (ret != -ENOEXEC && ret != -ESRCH) {
		refuse(engine, target, &err);
	}
}

void rbp_targets_recognise(struct rbp_engine *engine, uint64_t now)
{
	engine->next_retry_ns = UINT64_MAX;
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets) {
		struct target *target = entry->target;

		if (target->retry_ns && target->retry_ns <= now)
			recognise(engine, target, now);
		if (target->retry_ns)
			engine->next_retry_ns = RBP_MIN(engine->next_retry_ns, target->retry_ns);
	}
}

void rbp_target_announced(struct rbp_engine *engine, const struct rbp_target_record *record)
{
	struct target *target = rbp_target_get(engine, record->header.target);
	const struct target_entry *parent = rbp_table_find(&engine->targets, &record->parent);

	target->from_exec = !record->parent;
	target->parent = record->parent;
	target->family = record->family;
	target->launched = target->from_exec && engine->options.launching;
	target->unlikely = !record->likely;
	target->named_ruby = record->is_ruby;
	if (target->unlikely && target->retry_ns)
		target->retry_ns =
			(engine->options.discover ? target->seen_ns : record->header.time_ns) + unlikely_delay(engine);
	else if (engine->options.discover && target->retry_ns)
		target->retry_ns = target->seen_ns + retry_step(engine);
	if (engine->options.discover)
		target->probes[RBP_PROBE_GC].not_before_ns = target->probes[RBP_PROBE_HANDOFF].not_before_ns =
			record->header.time_ns + DISCOVERED_PROBE_DELAY_NS;
	rbp_selection_announced(engine, target, parent ? parent->target : NULL);
	if (target->ruby || target->left_out || !parent)
		return;
	if ((record->is_ruby || parent->target->crowded_out) && !rbp_shares_admit(engine, target, target->seen_ns))
		return;
	if (!parent->target->ruby) {
		/* The copy of a program that is known not to be Ruby is not Ruby either, until it maps more code. */
		target->retry_ns = parent->target->retry_ns || parent->target->refused ? target->retry_ns : 0;
		return;
	}
	if (!record->is_ruby && (parent->target->ruby->vm.flags & RBP_VM_SPAWNING))
		return;
	target->names = rbp_table_copy(&parent->target->names);
	adopt(engine, target, parent->target, rbp_ruby_fork(parent->target->ruby, target->pid), &record->gc);
	for (int kind = 0; kind < RBP_PROBE_KINDS; kind++)
		target->probes[kind].not_before_ns =
			RBP_MAX(target->probes[kind].not_before_ns, record->header.time_ns + FORK_PROBE_DELAY_NS);
}

void rbp_target_code_changed(struct rbp_engine *engine, uint64_t id)
{
	struct target *target = rbp_target_get(engine, id);
	uint64_t step_ns = RBP_MIN(rbp_excess(target->looked_ns, target->seen_ns) / 8, MAX_CODE_LOOK_STEP_NS);
	uint64_t due_ns = RBP_MAX(target->looked_ns + step_ns,
				  target->seen_ns + (engine->options.discover ? DISCOVERED_DELAY_NS : 0));

	if (target->left_out) {
		rbp_selection_hint(engine, target->pid);
		return;
	}
	/* A program can load libruby long before it starts the VM, which loads more. */
	if (target->ruby || (target->refused && !target->failure) || target->ended_ns)
		return;
	target->failing_ns = target->refused ? 0 : target->failing_ns;
	target->retry_ns = target->retry_ns ? RBP_MIN(target->retry_ns, due_ns) : due_ns;
	engine->next_retry_ns = RBP_MIN(engine->next_retry_ns, target->retry_ns);
}

/* The target or the recording ends while it may still have turned out to be Ruby. */
static void count_unrecognised(struct rbp_engine *engine, struct target *target)
{
	if (target->ruby || target->refused || target->only_spawned || target->left_out)
		return;
	if (target->failure && target->looked_ns - target->failing_ns >= BOOT_NS) {
		refuse(engine, target, target->failure);
	} else if (target->failure || (target->retry_ns && target->named_ruby)) {
		/* Any check can fail while a VM starts or shuts down, so only a failure that lasts is told. */
		engine->missed++;
		if (!engine->last_refusal.cause[0])
			rbp_error_set(&engine->last_refusal, "see the command's own output, or give it more to do",
				      "PID %d ran Ruby too briefly to be read", target->pid);
	}
}

void rbp_target_thread_ended(struct rbp_engine *engine, const struct rbp_thread *thread, uint64_t end_ns)
{
	struct target *target = rbp_target_get(engine, thread->target);

	RBP_VEC_EACH(listed, &engine->totals.threads)
		if (listed->target == thread->target && listed->tid == thread->tid)
			listed->target = 0;
	if (target->account)
		rbp_account_thread_end(target->account, thread, end_ns);
	if (thread->tid == target->timer.tid)
		target->timer.tid = 0;
	if (!(thread->flags & RBP_THREAD_LAST))
		return;
	rbp_fork_ended(engine, target, thread);
	count_unrecognised(engine, target);
	target->ended_ns = rbp_capture_now(engine->capture);
	target->retry_ns = 0;
	rbp_probes_release(engine, target);
	RBP_VEC_EACH(root, &engine->roots)
		if (*root == target->pid && !(thread->flags & RBP_THREAD_EXECS))
			*root = engine->roots.items[--engine->roots.count];
}

static void close_ruby(struct rbp_engine *engine, struct target *target)
{
	if (target->account)
		rbp_period_flush(engine, target, true);
	rbp_probes_release(engine, target);
	EACH_FEATURE(engine, drop, target);
	if (target->ruby)
		rbp_capture_set_vm(engine->capture, target->id, NULL);
	engine->rubies -= target->ruby != NULL;
	rbp_account_free(&target->account);
	rbp_ruby_free(&target->ruby);
	rbp_table_clear(&target->names);
	rbp_table_clear(&target->thread_names);
}

void rbp_target_end_ruby(struct rbp_engine *engine, struct target *target)
{
	/* While it is settled nothing more is read from it. But the kernel has yet to let it go. */
	target->ended_ns = rbp_capture_now(engine->capture);
	close_ruby(engine, target);
	target->ended_ns = 0;
}

static void close_target(struct rbp_engine *engine, struct target *target)
{
	if (!target->ended_ns)
		count_unrecognised(engine, target);
	close_ruby(engine, target);
	rbp_table_remove(&engine->targets, &target->id);
	free(target->failure);
	free(target);
}

void rbp_targets_reap(struct rbp_engine *engine, uint64_t ended_by_ns)
{
	for (uint32_t i = engine->targets.count; i--;) {
		struct target *target = ((struct target_entry *)rbp_table_at(&engine->targets, i))->target;

		if (ended_by_ns == UINT64_MAX || (target->ended_ns && target->ended_ns <= ended_by_ns))
			close_target(engine, target);
	}
}
