#include "engine/sleepers.h"

#include "capture/room.h"
#include "engine/observation.h"
#include "engine/selection.h"
#include "engine/targets.h"
#include "ruby/vm/threads.h"
#include "ruby/vm/timer_thread.h"

#define MAX_WALKS 3 /* of one interval, while its observation is incomplete */
#define MN_LOOK_NS (200 * RBP_MS)
#define TIMER_SEARCH_NS (3 * RBP_SECOND) /* how long a new thread is checked for being the timer */

static bool runs_in_batch(const struct rbp_thread *thread)
{
	return (thread->offcpu.flags & RBP_OFFCPU_BATCH) && thread->on_cpu;
}

bool rbp_sleeper_is_still(const struct rbp_engine *engine)
{
	const struct rbp_thread *thread = &engine->poll.threads.threads.items[engine->poll.sleeper];
	uint64_t key = engine->poll.threads.keys.items[engine->poll.sleeper];
	struct rbp_thread after;

	return rbp_capture_get_thread(engine->capture, key, &after) &&
	       after.offcpu.start_ns == thread->offcpu.start_ns && after.skipped == thread->skipped &&
	       !runs_in_batch(&after);
}

/* Can a thread be off CPU in this way while it has the GVL? */
static bool may_keep_gvl(const struct rbp_thread *thread, const struct rbp_view *view)
{
	enum rbp_state state = thread->offcpu.state;

	return state == RBP_RUNNABLE || state == RBP_IO || state == RBP_STOPPED || view->lock == RBP_LOCK_VM ||
	       view->lock == RBP_LOCK_NATIVE;
}

/* From Ruby 3.3 a waker can make a thread the GVL's holder while it still sleeps. That says nothing of its sleep. */
static bool was_handed_gvl(const struct rbp_engine *engine, uint64_t key, const struct rbp_thread *thread,
			   const struct rbp_view *view)
{
	struct rbp_thread after;

	if (!(view->flags & RBP_VIEW_HOLDS_GVL) || may_keep_gvl(thread, view))
		return false;
	return thread->offcpu.group < RBP_STATES || !rbp_capture_get_thread(engine->capture, key, &after) ||
	       after.woken_ns;
}

/* Returns whether to try again. */
static bool poll_thread(struct rbp_engine *engine, struct target *target, uint64_t key, const struct rbp_thread *thread,
			bool may_retry)
{
	struct rbp_record header = { .kind = RBP_RECORD_OFFCPU_START,
				     .tid = thread->tid,
				     .target = thread->target,
				     .time_ns = thread->offcpu.start_ns };
	struct rbp_walk_record *record =
		rbp_reader_walk_native(engine->reader, target->base.ruby, header, thread->pointer);

	bool classified = thread->offcpu.group < RBP_STATES || thread->offcpu.state == RBP_RUNNABLE;

	if (!classified || thread->offcpu.state == RBP_LOCK)
		rbp_ruby_classify_call(target->base.ruby, (int)thread->tid, &record->view);
	/* What was read holds only if the thread did not run meanwhile. */
	if (!record->gc.flags || !rbp_sleeper_is_still(engine))
		return false;
	record->offcpu = thread->offcpu;
	if (was_handed_gvl(engine, key, thread, &record->view)) {
		record->view.flags &= ~RBP_VIEW_HOLDS_GVL;
		record->view.state = RBP_UNKNOWN;
	}
	struct rbp_observation observation =
		rbp_observation_make(engine, target, record, classified ? thread->offcpu.state : record->view.state);
	if (observation.incomplete && may_retry)
		return true;
	rbp_account_offcpu_start(target->base.account, &observation, true);
	engine->period.counts.polled_stacks++;
	return false;
}

static void set_timer(struct target *target, uint32_t tid, uint64_t pointer)
{
	target->timer.tid = tid;
	target->timer.pointer = pointer;
	rbp_account_set_timer(target->base.account, pointer);
}

static void find_timer(struct rbp_engine *engine, struct target *target, const struct rbp_thread *thread, uint64_t now)
{
	struct rbp_record header = {
		.kind = RBP_RECORD_OFFCPU_START, .tid = thread->tid, .target = thread->target, .time_ns = now
	};
	bool is_new = RBP_MAX(thread->added_ns, target->timer.sought_ns) + TIMER_SEARCH_NS >= now;

	/* A Ruby thread that is only just starting can pass for it. */
	if (thread->tid == target->timer.tid && thread->ruby_thread)
		set_timer(target, 0, 0);
	if (!target->timer.tid && is_new && !thread->ruby_thread && thread->pointer &&
	    rbp_timer_thread_is(target->base.ruby, thread->pointer) &&
	    !rbp_reader_walk_native(engine->reader, target->base.ruby, header, thread->pointer)->view.thread)
		set_timer(target, thread->tid, thread->pointer);
}

/* Has it been off CPU since that time or before, with no stack for that? */
static bool lacks_stack(const struct target *target, const struct rbp_thread *thread, uint64_t since_ns)
{
	return target->base.account && thread->offcpu.start_ns && thread->offcpu.start_ns <= since_ns &&
	       !runs_in_batch(thread) && !rbp_account_has_offcpu(target->base.account, thread);
}

void rbp_sleepers_poll(struct rbp_engine *engine, uint64_t least_ns)
{
	uint64_t now = rbp_capture_now(engine->capture);

	rbp_capture_thread_table(engine->capture, &engine->poll.threads);
	/* Whatever a thread sent before that copy must be in its account before this. */
	rbp_capture_drain(engine->capture);
	for (size_t i = 0; i < engine->poll.threads.threads.count; i++) {
		const struct rbp_thread *thread = &engine->poll.threads.threads.items[i];
		uint64_t key = engine->poll.threads.keys.items[i];
		struct target *target = thread->target ? rbp_target_get(engine, thread->target) : NULL;

		if (target)
			target->base.family = thread->family;
		if (target && target->base.account)
			find_timer(engine, target, thread, now);
		if (thread->flags & RBP_THREAD_ENDED) {
			rbp_target_thread_ended(engine, thread, thread->since_ns);
			rbp_capture_remove_thread(engine->capture, key);
			rbp_capture_give_back(engine->capture, thread);
		} else if (target && lacks_stack(target, thread, rbp_excess(now, least_ns))) {
			bool may_hide_change = thread->offcpu.flags & (RBP_OFFCPU_BATCH | RBP_OFFCPU_LOST);

			if (may_hide_change && !rbp_selection_holds(engine, target, thread->tid))
				continue;
			engine->poll.sleeper = i;
			for (int walks = 1; poll_thread(engine, target, key, thread, walks < MAX_WALKS);)
				walks++;
		}
	}
}

void rbp_sleepers_poll_parked(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct rbp_record header = { .kind = RBP_RECORD_OFFCPU_START, .target = target->base.id, .time_ns = now };
	uint64_t length_ns = now - target->mn.polled_ns;
	rbp_addresses threads = { 0 };

	target->mn.polled_ns = now;
	if (!target->mn.possible && now < target->mn.check_ns)
		return;
	target->mn.check_ns = now + (check_spacing(engine) - 1) * MN_LOOK_NS;
	target->mn.possible = rbp_threads_may_be_mn(target->base.ruby);
	if (target->mn.possible)
		rbp_threads_list(target->base.ruby, &threads);
	RBP_VEC_EACH(thread, &threads) {
		const struct rbp_walk_record *record =
			rbp_reader_walk_thread(engine->reader, target->base.ruby, header, *thread, RBP_VIEW_PARKED);

		/* One that has a kernel thread now may have changed its stack under the walk. */
		if (!record || rbp_ruby_word(target->base.ruby, *thread + target->base.ruby->vm.layout.thread_native))
			continue;
		struct rbp_observation observation = rbp_observation_make(engine, target, record, record->view.state);
		rbp_account_parked(target->base.account, &observation, length_ns);
	}
	RBP_VEC_FREE(&threads);
}
