/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Time off CPU. Every interval off CPU is timed and added to its thread's totals, but to walk a stack at each switch
 * would cost too much. Long intervals matter most, and an interval's length is not known when it starts. So the recent
 * lengths at the same site (stack depth and state) are the guess: where they were a tenth of `walk_interval_ns`, one
 * interval in ten is walked, and it then counts ten times. That factor is its `scale`.
 */
#pragma once
#include "each_feature.h"
#include "handoff.h"
#include "storm.h"
#include "task.h"

#define SITES 65536
#define MAX_SCALE 256
/* A site is a hash of the place, with the state in its low bits. */
#define SITE_STATE_BITS 4
#define SITE_STATE_MASK ((1U << SITE_STATE_BITS) - 1)

/* A waker hits the probe a moment before it queues the thread, and the thread can block in between. */
#define QUEUED_SLACK_NS 50000
/* Between two intervals of one GVL wait, a thread runs for less than this, even with cold caches. */
#define SAME_WAIT_NS 500000

static __u32 site_length_us[SITES]; /* a decaying maximum; 0: no interval has ended here */

/* Where a thread was preempted has no bearing on how long that lasts. */
RBP_INLINE __u32 *recent_length_us(const struct rbp_thread *thread)
{
	__u32 site = (thread->site & SITE_STATE_MASK) == RBP_RUNNABLE ? thread->target << SITE_STATE_BITS | RBP_RUNNABLE
								      : thread->site;

	return &site_length_us[site & (SITES - 1)];
}

RBP_INLINE __u32 wait_bucket(__u64 ns)
{
	__u32 bucket = 0;

	for (__u64 bound = 10000; bucket < RBP_WAIT_BUCKETS - 1 && ns >= bound; bound *= 10)
		bucket++;
	return bucket;
}

RBP_INLINE void count_gvl_wait(struct rbp_thread *thread, __u64 ns)
{
	if (thread->offcpu.flags & RBP_OFFCPU_CONTINUES) {
		thread->gvl_waits[wait_bucket(thread->wait_ns)]--;
		ns += thread->wait_ns;
	}
	thread->gvl_waits[wait_bucket(ns)]++;
	/* An interval has no length if its waker was quicker than the switch, and 0 would say that the wait is over. */
	thread->wait_ns = ns ? ns : 1;
}

RBP_INLINE void add_interval(__u64 *totals, const struct rbp_offcpu *offcpu, __u64 end, __u64 scale)
{
	__u64 group = offcpu->group;

	RBP_OPAQUE(group);
	if (group == RBP_STORM) {
		totals[RBP_STORM] += (end - offcpu->start_ns) * scale;
		return;
	}
	if (group < RBP_GROUPS)
		totals[group] += (offcpu->ready_ns - offcpu->start_ns) * scale;
	totals[RBP_GVL_WAIT] += (offcpu->woken_ns - offcpu->ready_ns) * scale;
	totals[RBP_RUNNABLE] += (end - offcpu->woken_ns) * scale;
}

/* When the thread joined the GVL's queue without waking, if it did; else `woken_ns`. */
RBP_INLINE __u64 ready_time(const struct rbp_offcpu *offcpu, __u64 queued_ns, __u64 woken_ns)
{
	bool untimed = offcpu->group == RBP_LOCK || offcpu->group == RBP_WAIT;
	bool may_have_waker = untimed || offcpu->group == RBP_SLEEP || offcpu->group == RBP_EARLY;

	/* A time from before a timed wait was for an earlier one, and no waker would ever replace it. */
	if (!may_have_waker || queued_ns + (untimed ? QUEUED_SLACK_NS : 0) <= offcpu->start_ns || queued_ns >= woken_ns)
		return woken_ns;
	return queued_ns > offcpu->start_ns ? queued_ns : offcpu->start_ns;
}

/* For a thread that left its CPU unseen. A poll will find its stack. */
RBP_INLINE void open_unseen_offcpu(struct rbp_thread *thread, enum rbp_state group, __u64 now)
{
	thread->offcpu = (struct rbp_offcpu){
		.start_ns = now, .scale = 1, .group = group, .state = group < RBP_STATES ? group : RBP_UNKNOWN
	};
}

RBP_INLINE void forget_interval(struct rbp_thread *thread, __u64 end)
{
	thread->offcpu.start_ns = 0;
	thread->offcpu.flags &= ~RBP_OFFCPU_FROZEN;
	thread->since_ns = end;
}

/* The thread is back on a CPU, as of `end`. */
static __attribute__((noinline)) void close_offcpu(struct rbp_thread *thread, __u64 end)
{
	struct rbp_offcpu *offcpu = &thread->offcpu;

	if (end < offcpu->start_ns)
		end = offcpu->start_ns;
	/* A waker can be quicker than the switch. */
	offcpu->woken_ns = !thread->woken_ns || thread->woken_ns > end ? end : thread->woken_ns;
	if (offcpu->woken_ns < offcpu->start_ns)
		offcpu->woken_ns = offcpu->start_ns;
	if (offcpu->state == RBP_RUNNABLE || (offcpu->flags & RBP_OFFCPU_BATCH))
		offcpu->woken_ns = end;
	thread->woken_ns = 0;
	offcpu->ready_ns =
		ready_time(offcpu, offcpu->group == RBP_STORM ? 0 : take_queued_time(thread), offcpu->woken_ns);
	add_interval(thread->wall_ns, offcpu, end, 1);

	if (offcpu->group == RBP_GVL_WAIT)
		count_gvl_wait(thread, offcpu->woken_ns - offcpu->start_ns);
	else if (offcpu->ready_ns < offcpu->woken_ns)
		count_gvl_wait(thread, offcpu->woken_ns - offcpu->ready_ns);
	if (offcpu->group != RBP_RUNNABLE) {
		thread->wait_ns = offcpu->group == RBP_GVL_WAIT ? thread->wait_ns : 0;
		thread->had_no_turn = offcpu->flags & RBP_OFFCPU_NO_TURN;
	}

	__u64 length = end - offcpu->start_ns;
	if (offcpu->group < RBP_STATES) {
		__u32 *recent = recent_length_us(thread);
		__u32 us = length >> 40 ? 1 << 30 : (length >> 10) + 1, decayed = *recent - *recent / 8;

		*recent = us > decayed ? us : decayed;
	}
	if (!(offcpu->flags & RBP_OFFCPU_WALKED) && length < long_offcpu_ns) {
		if (offcpu->flags & RBP_OFFCPU_LOST)
			add_interval(thread->lost_ns, offcpu, end, offcpu->scale);
		forget_interval(thread, end);
		return;
	}
	struct rbp_offcpu_record record = { .header = record_header(RBP_RECORD_OFFCPU_END, thread, end),
					    .offcpu = *offcpu };

	/* First, because a listing that sends a record can be preempted, and the thread would close the interval again.
	 */
	forget_interval(thread, end);
	if (!emit_shared(thread, &record, sizeof(record), record.offcpu.flags & RBP_OFFCPU_FROZEN))
		add_interval(thread->lost_ns, &record.offcpu, end, length >= long_offcpu_ns ? 1 : record.offcpu.scale);
	else if (record.offcpu.flags & RBP_OFFCPU_LOST)
		add_interval(thread->lost_ns, &record.offcpu, end, record.offcpu.scale);
}

/* The current task, or an interrupt, wakes the thread. */
RBP_INLINE void wake_offcpu(struct rbp_thread *thread, const struct task_struct *task, __u64 now)
{
	const struct task_struct *waker = (const struct task_struct *)bpf_get_current_task();

	thread->woken_ns = now;
	if (!thread->offcpu.start_ns || thread->offcpu.group != RBP_GVL_WAIT)
		return;
	/* Only a thread of the same process can hand over the GVL, and it makes it free or the waiter's first. */
	__u64 owner = BPF_CORE_READ(waker, tgid) == task->tgid ? user_word(thread->gvl) : 1;
	if (owner && owner != thread->ruby_thread)
		thread->offcpu.flags |= RBP_OFFCPU_NO_TURN;
}

/* The thread is running, but has an open interval. Its CPU clock says about when that ended. */
RBP_INLINE void close_unseen_offcpu(struct rbp_thread *thread, __u64 cpu_ns, __u64 now)
{
	if (thread->offcpu.start_ns)
		close_offcpu(thread, now - (cpu_ns - thread->cpu_ns));
}

/*
 * Some kernels do not report every switch. The current task's CPU clock says when it got its CPU, but that clock can be
 * `lag_ns` behind. Most waits for a CPU are short, so the time taken is the earliest that fits the task's waking.
 */
RBP_STEP int rbp_replay_switch_in(__u64 lag_ns, __u64 now)
{
	const struct task_struct *task = current_task();
	struct rbp_thread *thread = find_thread(task);

	if (!thread)
		return 0;
	__u64 end = now - (BPF_CORE_READ(task, se.sum_exec_runtime) - thread->cpu_ns), woken_ns = thread->woken_ns;

	if (woken_ns && woken_ns < end)
		end = end - woken_ns > lag_ns ? end - lag_ns : woken_ns;
	close_offcpu(thread, end);
	EACH_FEATURE(switch_in, thread, task, thread->since_ns);
	return 0;
}

/* The thread is the current task. If it has an open interval, and is in no batch, its switch-in was missed. */
RBP_INLINE void notice_switch_in(const struct rbp_thread *thread, __u64 lag_ns, __u64 now)
{
	if (thread->offcpu.start_ns && !in_batch(thread))
		rbp_replay_switch_in(lag_ns, now);
}

/* Brings the totals of a running thread up to date. */
RBP_INLINE void stop_running(struct rbp_thread *thread, __u64 cpu_ns, __u64 now)
{
	close_unseen_offcpu(thread, cpu_ns, now);
	if (now > thread->since_ns) {
		thread->wall_ns[RBP_RUNNING] += now - thread->since_ns;
		thread->since_ns = now;
	}
	thread->cpu_ns = cpu_ns;
}

RBP_INLINE __u32 scale_at_site(const struct rbp_thread *thread)
{
	__u32 recent = *recent_length_us(thread);
	__u64 scale = recent ? (walk_interval_ns >> 10) / recent : 1;

	return scale > MAX_SCALE ? MAX_SCALE : scale ? scale : 1;
}

/*
 * Up to 3.2 one wait is several intervals: a thread that yields first waits outside the queue, a waiter wakes to keep
 * time, and one whose turn has come can still find the GVL's own lock taken.
 */
RBP_INLINE __u8 gvl_wait_flags(const struct rbp_thread *thread, const struct rbp_view *view, bool has_not_moved)
{
	bool queued = view->flags & RBP_VIEW_QUEUED;
	bool continues = has_not_moved && thread->wait_ns &&
			 (thread->had_no_turn || (queued && (view->flags & RBP_VIEW_GVL_FREE)));

	return (continues ? RBP_OFFCPU_CONTINUES : 0) | (queued ? 0 : RBP_OFFCPU_NO_TURN);
}

/* The current task leaves its CPU. `state` is RBP_RUNNABLE, RBP_STOPPED, or RBP_UNKNOWN where only the VM can tell. */
RBP_INLINE void open_offcpu(void *ctx, struct rbp_thread *thread, const struct task_struct *task, enum rbp_state state,
			    __u64 now)
{
	struct rbp_offcpu *offcpu = &thread->offcpu;
	__u64 ran_ns = task->se.sum_exec_runtime - thread->cpu_ns;
	bool storm = in_storm(thread, now) && state != RBP_STOPPED, preempted = state == RBP_RUNNABLE;

	stop_running(thread, thread->cpu_ns + ran_ns, now);
	*offcpu = (struct rbp_offcpu){ .start_ns = now, .scale = 1, .state = state };
	offcpu->group = storm ? RBP_STORM : state == RBP_UNKNOWN ? RBP_EARLY : state;
	if (state == RBP_STOPPED && task_is_frozen(task)) {
		offcpu->flags = RBP_OFFCPU_FROZEN;
		freezing = true;
	}
	if (storm && thread->countdown) {
		offcpu->flags = RBP_OFFCPU_BATCH;
		thread->batch_jiffy = thread->left_jiffy = bpf_jiffies64();
		thread->countdown--;
		thread->on_cpu = false;
		return;
	}
	if (storm)
		thread->countdown = bpf_get_prandom_u32() % (2 * storm_scale - 1);

	rbp_walker_ref ref = walker_for(false);
	struct rbp_walker *walker = walker_at(ref);
	thread->pointer = task->THREAD_POINTER;
	if (!walker || !walker_begin(walker, thread))
		return;
	if (!report_changes(ref % 2)) {
		offcpu->flags |= RBP_OFFCPU_LOST;
		return;
	}
	look_at(walker, ref, thread, thread->pointer);

	const struct rbp_view *view = &walker->record.view;

	/* The depth of the stack mostly tells sites apart well enough. */
	walker->wait.place = view->thread ? walker->thread.stack_end - walker->thread.cfp : thread->tid;
	walker->wait.needs_walk = false;
	if (state == RBP_UNKNOWN) {
		rbp_look_at_wait(ref);
		offcpu->state = view->state;
		EACH_FEATURE(block, walker, ref, thread, now);
	}
	__u32 site = (thread->target + walker->wait.place) * 0x9e3779b97f4a7c15ULL >> 40 << SITE_STATE_BITS;

	if (!storm)
		offcpu->group = offcpu->state;
	if (offcpu->group == RBP_GVL_WAIT)
		offcpu->flags = gvl_wait_flags(thread, view,
					       ran_ns < SAME_WAIT_NS && site == (thread->site & ~SITE_STATE_MASK));
	thread->site = site | offcpu->state;
	thread->gvl = view->gvl;
	thread->ruby_thread = view->thread;

	offcpu->scale = storm ? storm_scale : walker->wait.needs_walk ? 1 : scale_at_site(thread);
	if (!storm && bpf_get_prandom_u32() % offcpu->scale) {
		COUNT(unwalked_offcpu, 1);
		return;
	}
	if (preempted && walker_wants_registers(walker))
		walker_set_saved_registers(walker);
	walker->record.offcpu = *offcpu;
	EACH_FEATURE(leave_cpu, ctx, task, thread, ref, now);
	offcpu->flags |=
		walker_send(walker, ref, thread, RBP_RECORD_OFFCPU_START, now) ? RBP_OFFCPU_WALKED : RBP_OFFCPU_LOST;
}
