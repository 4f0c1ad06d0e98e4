/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The requests feature's part in the core's programs, and its probe. boundaries.h has the method. */
#pragma once
#include "features/requests/bpf/sockets.h"

/* At Module#const_get. A job that sends nothing and never blocks has no other event, but each looks up its class. */
SEC("uprobe")
int on_constant(struct pt_regs *ctx)
{
	struct rbp_thread *thread = find_thread(current_task());
	rbp_walker_ref ref = walker_for(true);
	__u64 now = bpf_ktime_get_ns();

	if (!thread || !event_start(thread, ref, EVENT_PROBE, now))
		return 0;
	struct rbp_requests_thread *own = &thread->requests;

	if (is_in_request(thread) && !(own->flags & RBP_REQUEST_PROBED)) {
		own->flags |= RBP_REQUEST_PROBED;
		rbp_request_name(ref, false, now);
	} else if (!(++own->spare_hits % RBP_SPARE_HITS)) {
		emit_header(thread, RBP_RECORD_SPARE_HITS, now);
	}
	COUNT(probe_hits, 1);
	event_finish(thread, ref, now);
	return 0;
}

/* Where SQLite3::Statement prepares or resets a statement. SQLite has no socket. */
SEC("uprobe")
int on_statement(struct pt_regs *ctx)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (!thread)
		return 0;
	take_call(thread, 0, false);
	COUNT(probe_hits, 1);
	return 0;
}

RBP_INLINE void requests_walk(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread)
{
	struct rbp_requests_thread *own = &thread->requests;
	const struct rbp_record *header = &walker->record.header;

	if (some_marked && !own->is_busy) {
		own->is_busy = true;
		/* A switch has been an event already. */
		if (header->kind != RBP_RECORD_OFFCPU_START)
			rbp_request_event(ref, EVENT_WALK, header->time_ns);
		if (is_in_request(thread))
			rbp_request_name(ref, false, header->time_ns);
		own->is_busy = false;
	}
	walker->record.requests =
		is_in_request(thread) ? request_so_far(own, own->last_ns) : (struct rbp_requests_walk){ 0 };
	if (own->is_busy && is_in_request(thread))
		walker->record.requests.has_left = request_sight(walker, ref, own) == RBP_NOT_THERE;
	walker->record.requests.is_early = own->is_busy && (!is_in_request(thread) || walker->record.requests.has_left);
	walker->record.requests.site = walker->requests.new_site;
	walker->record.requests.peer = header->kind == RBP_RECORD_OFFCPU_START ? own->call.wait_peer : 0;
	walker->record.requests.awaits_call = rbp_call_is_awaited(&own->call);
	walker->requests.new_site = 0;
}

RBP_INLINE void requests_switch_out(struct rbp_thread *thread, bool preempted, __u64 now)
{
	struct rbp_requests_thread *own = &thread->requests;

	call_switch_out(thread, preempted, now);
	if (!some_marked)
		return;
	/* In a storm, only the threads that serve requests pay for each switch. */
	if (!now && !own->has_served) {
		own->place = RBP_PLACE_UNSEEN;
		return;
	}
	rbp_walker_ref ref = walker_for(false);
	struct rbp_walker *walker = walker_at(ref);

	now = now ?: bpf_ktime_get_ns();
	if (own->is_busy)
		own->last_ns = now;
	else if (walker && walker_begin(walker, thread))
		rbp_request_event(ref, preempted ? EVENT_PREEMPTION : EVENT_BLOCK, now);
	else
		own->place = RBP_PLACE_UNSEEN;
}

/* Reports the wait that has just ended. Its interval has been closed, unless it is in a storm's batch. */
RBP_STEP int rbp_request_report_wait(__u64 task, __u64 now)
{
	struct rbp_thread *thread = bpf_map_lookup_elem(&threads, &task);

	if (!thread)
		return 0;
	struct rbp_requests_thread *own = &thread->requests;
	bool in_batch = thread->offcpu.flags & RBP_OFFCPU_BATCH;

	struct rbp_wait_record record = { .wait = { record_header(RBP_RECORD_REQUEST_WAIT, thread, now),
						    thread->offcpu },
					  .request = request_so_far(own, now) };

	if (in_batch)
		record.wait.offcpu = (struct rbp_offcpu){
			.ready_ns = now, .woken_ns = now, .scale = 1, .group = RBP_STORM, .state = RBP_UNKNOWN
		};
	record.wait.offcpu.start_ns = own->last_ns;
	emit_shared(thread, &record, sizeof(record), false);
	return 0;
}

RBP_INLINE void requests_switch_in(struct rbp_thread *thread, const struct task_struct *task, __u64 now)
{
	struct rbp_requests_thread *own = &thread->requests;

	call_switch_in(thread, task);
	if (!some_marked || (!now && !own->has_served))
		return;
	now = now ?: bpf_ktime_get_ns();
	if (is_in_request(thread) && now > own->last_ns) {
		own->off_ns += now - own->last_ns;
		if (now - own->last_ns >= RBP_NOTABLE_WAIT_NS && !(thread->offcpu.flags & RBP_OFFCPU_WALKED))
			rbp_request_report_wait(address_of(task), now);
	} else if (own->place == RBP_PLACE_UNSEEN && thread->offcpu.group != RBP_RUNNABLE) {
		own->place = RBP_PLACE_WOKEN;
	}
	own->last_ns = now;
}

/* A new thread has no frames yet, but a fork has its parent's. */
RBP_INLINE void requests_start(const struct rbp_thread *parent, const struct task_struct *child)
{
	struct rbp_thread *thread = some_marked ? find_thread(child) : 0;

	if (thread && (thread->target == parent->target || parent->requests.place == RBP_PLACE_OUTSIDE))
		thread->requests.place = RBP_PLACE_OUTSIDE;
}

/*
 * A thread that exits alone has left its frames, as Sidekiq's does after a job that raised. So has a process that runs
 * a job on its main thread and then exits with success from there, as a fork for one job does. Any other end cuts a
 * request off.
 */
RBP_INLINE void requests_end(struct rbp_thread *thread, __u32 flags, __u64 now)
{
	if (thread->requests.call.socket)
		rbp_call_leave(now);
	if (!is_in_request(thread))
		return;
	const struct task_struct *task = current_task();
	bool is_done = thread->tid == rbp_target_pid(thread->target) && !(flags & RBP_THREAD_EXECS) &&
		       !(BPF_CORE_READ(task, flags) & PF_SIGNALED) && !BPF_CORE_READ(task, exit_code);

	if (!(thread->flags & RBP_THREAD_EXITING))
		thread->requests.flags |= is_done ? RBP_REQUEST_AT_EXIT : RBP_REQUEST_CUT_OFF;
	rbp_request_end(now);
}

static const struct rbp_bpf_hooks requests_bpf_hooks = { .walk = requests_walk,
							 .switch_out = requests_switch_out,
							 .block = call_block,
							 .switch_in = requests_switch_in,
							 .start = requests_start,
							 .end = requests_end };
