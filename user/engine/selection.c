#include "engine/selection.h"

#include "engine/candidates.h"
#include "engine/targets.h"

static bool has_slept_since_before(const struct rbp_thread *thread, uint64_t time_ns)
{
	return thread->offcpu.start_ns && thread->offcpu.start_ns < time_ns &&
	       !(thread->offcpu.flags & RBP_OFFCPU_BATCH) && !thread->flags;
}

/*
 * The kernel's totals go on past the change, so they are good only for threads that have slept since before it. The
 * time of the others, since the last period, is what their samples stand for.
 */
static void leave_out(struct rbp_engine *engine, struct target *target, uint32_t changed_tid, uint64_t change_ns)
{
	struct rbp_thread_table thread_table = { 0 };

	rbp_debug("PID %d has changed, and is no longer selected", target->base.pid);
	rbp_capture_thread_table(engine->capture, &thread_table);
	RBP_VEC_EACH(thread, &thread_table.threads)
		if (thread->target == target->base.id && thread->tid != changed_tid &&
		    has_slept_since_before(thread, change_ns))
			rbp_account_thread_end(target->base.account, thread, change_ns);
	RBP_VEC_FREE(&thread_table.keys);
	RBP_VEC_FREE(&thread_table.threads);
	rbp_target_end_ruby(engine, target);
	rbp_candidates_leave_out(engine, target);
}

static bool judge(struct rbp_engine *engine, struct target *target, const struct rbp_change_record *change)
{
	const struct rbp_watcher *watcher = &engine->options.watcher;

	return watcher->admit(watcher->context,
			      &(struct rbp_applicant){ .pid = target->base.pid, .change = change, .tag = target->tag });
}

bool rbp_selection_holds(struct rbp_engine *engine, struct target *target, uint32_t tid)
{
	if (!engine->options.watcher.selects_by || judge(engine, target, NULL))
		return true;
	if (!rbp_process_is_gone(target->base.pid))
		leave_out(engine, target, tid, rbp_capture_now(engine->capture));
	return false;
}

void rbp_selection_changed(struct rbp_engine *engine, struct target *target, const struct rbp_change_record *change)
{
	if (change->flags & RBP_CHANGE_EXEC)
		rbp_candidates_executed(engine, target->base.pid, change);
	else if (!target->base.ruby)
		rbp_candidates_hint(engine, target->base.pid);
	else if (!target->base.ended_ns && !judge(engine, target, change))
		leave_out(engine, target, change->header.tid, change->header.time_ns);
}
