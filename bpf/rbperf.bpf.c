// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The entry points. A task that is not followed costs each of them one load from a table. */
#include "each_feature.h"
#include "freezer.h"
#include "lifecycle.h"

#define COLLECTION_BURST 16

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *ctx)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (!thread)
		report_unfollowed_code();
	/* One that is exiting may have no memory left to walk. */
	if (!thread || (thread->flags & RBP_THREAD_EXITING))
		return 0;
	const __u64 *own_period = bpf_map_lookup_elem(&periods, &(__u32){ bpf_get_smp_processor_id() });
	__u64 now = bpf_ktime_get_ns(), period = own_period ? *own_period : tick_ns;
	rbp_walker_ref ref = walker_for(false);
	struct rbp_walker *walker = walker_at(ref);

	notice_switch_in(thread, jiffy_ns, now);
	if (in_batch(thread))
		close_unseen_offcpu(thread, BPF_CORE_READ(current_task(), se.sum_exec_runtime), now);
	if (!walker || !walker_begin(walker, thread)) {
		thread->early_ticks_ns += period;
		report_code(thread, now);
		/* It may be a Ruby that was not selected, and has yet to be let go. */
		if (selecting && is_named_ruby(current_task()))
			report_changes(ref % 2);
		return 0;
	}
	look_at_current(walker, ref, thread);
	if ((walker->vm.flags & RBP_VM_SCAN_QUEUE) && (walker->record.view.flags & RBP_VIEW_HOLDS_GVL))
		scan_gvl_queue(walker, now);
	if (walker_wants_registers(walker)) {
		walker_set_registers(walker, &ctx->regs);
		if (is_in_kernel(&ctx->regs))
			walker_set_saved_registers(walker);
	}
	walker->record.period_ns = period;
	EACH_FEATURE(tick, ctx, thread, ref, now);
	if (!walker_send(walker, ref, thread, RBP_RECORD_TICK, now)) {
		thread->lost_ns[RBP_RUNNING] += period;
		thread->lost_ticks++;
	}
	count_time_since(now);
	return 0;
}

/* RBP_UNKNOWN for a task that blocks: only the VM can tell on what. */
RBP_INLINE enum rbp_state state_by_scheduler(const struct task_struct *task)
{
	if (task_is_runnable(task))
		return RBP_RUNNABLE;
	return task_is_stopped(task) ? RBP_STOPPED : RBP_UNKNOWN;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct rbp_thread *leaving = find_thread(prev), *arriving = find_thread(next);

	if (leaving && (leaving->flags & RBP_THREAD_EXITING)) {
		end_thread(leaving, prev->se.sum_exec_runtime, RBP_THREAD_ENDED, bpf_ktime_get_ns());
		leaving = 0;
	}
	enum rbp_state state = !leaving || preempt ? RBP_RUNNABLE : state_by_scheduler(prev);

	if (leaving && state != RBP_STOPPED && count_in_batch(leaving, true, state == RBP_RUNNABLE)) {
		EACH_FEATURE(switch_out, leaving, state == RBP_RUNNABLE, 0);
		leaving = 0;
	}
	if (arriving && count_in_batch(arriving, false, false)) {
		EACH_FEATURE(switch_in, arriving, next, 0);
		arriving = 0;
	}
	if (!leaving && !arriving)
		return 0;
	__u64 now = bpf_ktime_get_ns();

	if (arriving && in_batch(arriving)) {
		end_batch(arriving, now);
		close_unseen_offcpu(arriving, next->se.sum_exec_runtime, now);
	} else if (arriving && arriving->offcpu.start_ns) {
		close_offcpu(arriving, now);
	} else if (arriving) {
		/* It left its CPU while it was being adopted. */
		arriving->wall_ns[RBP_EARLY] += now - arriving->since_ns;
		arriving->since_ns = now;
	}
	if (arriving)
		EACH_FEATURE(switch_in, arriving, next, now);
	if (leaving) {
		notice_switch_in(leaving, 0, now);
		EACH_FEATURE(switch_out, leaving, state == RBP_RUNNABLE, now);
		open_offcpu(ctx, leaving, prev, state, now);
	}
	count_time_since(now);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	struct rbp_thread *thread = find_thread(task);

	if (thread && !in_batch(thread))
		wake_offcpu(thread, task, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	const struct rbp_thread *thread = find_thread(parent);

	if (!thread && (some_left_out || selecting) && !stopped)
		fork_unfollowed(parent, child, has_own_memory(parent, child));
	else if (thread && child->tgid == parent->tgid)
		add_child(thread, child, thread->target, bpf_ktime_get_ns());
	else if (thread && follow_children)
		fork_process(thread, child, has_own_memory(parent, child), bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct rbp_thread *thread = find_thread(task);

	if (!thread && some_left_out)
		thread = end_left_out(task, true, bpf_ktime_get_ns());
	__u32 pid = thread ? rbp_target_pid(thread->target) : discover && !stopped ? task_id(task) : 0;

	if (!pid)
		return 0;
	__u64 now = bpf_ktime_get_ns(), target = rbp_target_id(pid, now);

	/* The CPU clock goes on, and the next program has what it lags by. */
	if (thread)
		end_thread(thread, task->se.sum_exec_runtime, RBP_THREAD_ENDED | RBP_THREAD_LAST | RBP_THREAD_EXECS,
			   now);
	if (!rbp_add_thread(address_of(task), target, RBP_RUNNING, now, true)) {
		rbp_leave_out(0, 0, LEFT_FOR_GOOD);
		return 0;
	}
	bool is_ruby = is_named_ruby(task);

	announce_target(&(struct rbp_target_record){ .is_ruby = is_ruby }, target, now);
	if (is_ruby)
		report_exec(target, now);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct rbp_thread *thread = find_thread(task);

	if (!thread && some_left_out)
		thread = end_left_out(task, !task->signal->live.counter, bpf_ktime_get_ns());
	if (thread)
		exit_thread(thread, task, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, void *cgroup, const char *path, struct task_struct *task)
{
	if (!(selecting & RBP_BY_CGROUP) || stopped)
		return 0;
	const struct rbp_thread *thread = find_thread(task);

	if (is_named_ruby(task) || (thread && bpf_map_lookup_elem(&vms, &thread->target)))
		report_move(task, thread);
	return 0;
}

SEC("iter/task")
int list_tasks(struct bpf_iter__task *ctx)
{
	const struct task_struct *task = ctx->task;
	__u64 key = (__u64)task;

	listed_ns = bpf_ktime_get_ns();
	if (!namespace_address)
		learn_namespace();
	if (!task)
		return 0;
	struct rbp_thread *thread = bpf_map_lookup_elem(&threads, &key);

	if (thread && stopped) {
		bring_up_to_date(thread, task, listed_ns);
		return 0;
	}
	switch (listing) {
	case RBP_LIST_ADOPT:
		if (!thread)
			adopt_task(task, listed_ns);
		break;
	case RBP_LIST_DISOWN:
		if (thread && bpf_map_lookup_elem(&unwanted, &thread->target))
			disown_task(task);
		break;
	case RBP_LIST_TOTALS:
		if (thread)
			report_thread(ctx->meta->seq, thread, task);
		break;
	case RBP_LIST_FREEZER:
		if (thread)
			follow_freezer(thread, task, listed_ns);
		break;
	default:
		break;
	}
	return 0;
}

/* At ubf_waiting(th), which a waker calls for a thread in an untimed wait. */
SEC("uprobe")
int on_gvl_handoff(struct pt_regs *ctx)
{
	const struct rbp_thread *waker = find_thread(current_task());
	struct rbp_vm *vm = waker ? bpf_map_lookup_elem(&vms, &waker->target) : 0;

	if (!vm)
		return 0;
	note_queued(waker->target, vm, first_argument(ctx), bpf_ktime_get_ns(), false);
	vm->handoffs++;
	COUNT(probe_hits, 1);
	return 0;
}

/*
 * A small heap can be collected a thousand times a second. When a whole host is recorded, a thread may therefore have
 * COLLECTION_BURST of its collections walked in a row, and after that only one for each tick's time.
 */
RBP_INLINE bool may_walk_collection(struct rbp_thread *thread, __u64 now)
{
	if (!discover || walk_every_collection)
		return true;
	if (thread->gc_paid_ns >= now + COLLECTION_BURST * tick_ns)
		return false;
	thread->gc_paid_ns = (thread->gc_paid_ns > now ? thread->gc_paid_ns : now) + tick_ns;
	return true;
}

/* Where a collection has just been counted, or at the gc__mark__begin USDT probe. */
SEC("uprobe")
int on_gc_start(struct pt_regs *ctx)
{
	struct rbp_thread *thread = find_thread(current_task());
	rbp_walker_ref ref = walker_for(true);
	struct rbp_walker *walker = walker_at(ref);
	__u64 now = bpf_ktime_get_ns();

	if (!thread || !may_walk_collection(thread, now) || !walker || !walker_acquire(walker, thread, now))
		return 0;
	if (walker_begin(walker, thread)) {
		look_at_current(walker, ref, thread);
		walker_send(walker, ref, thread, RBP_RECORD_GC, now);
		EACH_FEATURE(collect, walker);
	}
	walker_release(walker);
	COUNT(probe_hits, 1);
	count_time_since(now);
	return 0;
}
