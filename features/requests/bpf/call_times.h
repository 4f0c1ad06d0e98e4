/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * How long a dependency takes over a call.
 *
 * That is not how long the thread is blocked. Many clients give up the GVL to send, and may get it back only when the
 * answer has long been there. So the time runs from the send until the answer arrives at the socket, whatever the
 * thread does meanwhile. To that comes any later time for which the thread is blocked on the same socket.
 *
 * The time of arrival is looked up at the read. TCP keeps it, and for a unix socket it is noted in the sender.
 */
#pragma once
#include "features/requests/bpf/peers.h"

#define ANSWER_PLACES 4096
/* A thread's time is reported with its next call, unless it has this much. */
#define REPORTED_NS 10000000
/* The server that a send wakes can take the sender's CPU. The send's hook then runs this soon after its return. */
#define REST_OF_SEND_NS 15000

__u64 lost_calls = 0; /* whose record found no room, or whose program found the walker in use */

/* Unix sockets that await an answer, and when its last bytes came. */
static struct answer {
	__u64 socket, time_ns;
} answers[ANSWER_PLACES];

RBP_INLINE struct answer *answer_of(__u64 socket)
{
	return &answers[rbp_salted_hash(0, socket) & (ANSWER_PLACES - 1)];
}

/* Some process has sent to this outgoing unix socket. */
RBP_INLINE void note_unix_answer(const struct sock *sock)
{
	struct answer *answer = answer_of(address_of(sock));

	if (answer->socket == address_of(sock))
		answer->time_ns = bpf_ktime_get_ns();
}

/* 0 if it is not known. */
RBP_INLINE __u64 unix_arrival(const struct sock *sock)
{
	const struct answer *answer = answer_of(address_of(sock));

	return answer->socket == address_of(sock) ? answer->time_ns : 0;
}

RBP_INLINE __u64 total_in(const struct rbp_thread *thread, enum rbp_call_state state)
{
	return thread->wall_ns[state == RBP_CALL_IO	    ? RBP_IO
			       : state == RBP_CALL_RUNNABLE ? RBP_RUNNABLE
							    : RBP_GVL_WAIT];
}

RBP_INLINE void await_from(struct rbp_thread *thread, __u64 time_ns)
{
	thread->requests.call.sent_ns = time_ns;
	for (int state = 0; state < RBP_CALL_RUNNING; state++)
		thread->requests.call.waits_ns[state] = total_in(thread, state);
}

/* Moves the time that user space has yet to hear of into a record. */
RBP_INLINE void take_call_time(struct rbp_call_thread *call, struct rbp_call_time_record *record)
{
	for (int state = 0; state < RBP_CALL_STATES; state++) {
		record->ns[state] = call->is_lost ? 0 : call->ns[state];
		call->ns[state] = 0;
	}
}

RBP_STEP int rbp_call_report(__u64 task, __u64 least_ns, __u64 now)
{
	struct rbp_thread *thread = bpf_map_lookup_elem(&threads, &task);
	__u64 ns = 0;

	for (int state = 0; thread && state < RBP_CALL_STATES; state++)
		ns += thread->requests.call.ns[state];
	if (!thread || ns < least_ns)
		return 0;
	struct rbp_call_time_record record = { .header = record_header(RBP_RECORD_CALL_TIME, thread, now) };

	take_call_time(&thread->requests.call, &record);
	emit_shared(thread, &record, sizeof(record), false);
	return 0;
}

/* The current task's call, if it awaits an answer, has done so until this time. */
RBP_STEP int rbp_call_charge(__u64 until_ns)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (!thread)
		return 0;
	struct rbp_call_thread *call = &thread->requests.call;
	__u64 left = call->sent_ns && until_ns > call->sent_ns ? until_ns - call->sent_ns : 0;

	for (int state = 0; state < RBP_CALL_RUNNING; state++) {
		__u64 ns = total_in(thread, state) - call->waits_ns[state];

		ns = ns < left ? ns : left;
		call->ns[state] += ns;
		left -= ns;
	}
	if (thread->offcpu.group == RBP_STORM)
		call->ns[RBP_CALL_UNKNOWN] += left;
	else
		call->ns[RBP_CALL_RUNNING] += left;
	return 0;
}

/* The current task reads from an outgoing socket. */
RBP_STEP int rbp_call_read(__u64 address, int is_unix)
{
	struct rbp_thread *thread = find_thread(current_task());
	const struct sock *sock = (const struct sock *)address;

	if (!thread)
		return 0;
	struct rbp_call_thread *call = &thread->requests.call;

	if ((call->is_answered && !call->sent_ns) || call->socket != socket_id(sock, is_unix))
		return 0;
	__u64 now = bpf_ktime_get_ns(), arrival_ns = is_unix ? unix_arrival(sock) : tcp_arrival(sock, now);

	notice_switch_in(thread, jiffy_ns, now);
	/* What woke the thread was the answer, unless that came clearly later. */
	if (!call->has_woken || arrival_ns > call->sent_ns + 2 * jiffy_ns) {
		rbp_call_charge(arrival_ns < now ? arrival_ns : now);
		rbp_call_report(address_of(current_task()), REPORTED_NS, now);
	}
	call->is_answered = true;
	call->sent_ns = 0;
	count_time_since(now);
	return 0;
}

/* The current task turns to something else. It may never read an answer, or only much later. */
RBP_STEP int rbp_call_leave(__u64 now)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (!thread)
		return 0;
	thread->requests.call.sent_ns = 0;
	rbp_call_report(address_of(current_task()), 1, now);
	return 0;
}

/* The thread has sent on its call's socket. `is_after`: the hook runs once the send has been made. */
RBP_INLINE void call_sent(struct rbp_thread *thread, bool is_unix, bool is_after, __u64 now)
{
	struct rbp_call_thread *call = &thread->requests.call;
	bool is_late = is_after && call->preempted_ns && now - thread->since_ns < REST_OF_SEND_NS;

	await_from(thread, is_late ? call->preempted_ns : now);
	if (is_late)
		call->waits_ns[RBP_CALL_RUNNABLE] -= thread->since_ns - call->preempted_ns;
	call->preempted_ns = 0;
	call->is_answered = call->has_woken = false;
	if (is_unix)
		answer_of(call->socket)->socket = call->socket;
}

/* The thread blocks on its call's socket. */
RBP_INLINE void call_blocked(struct rbp_call_thread *call, __u64 now)
{
	rbp_call_charge(now);
	call->blocked_ns = now;
}

RBP_INLINE void call_switch_out(struct rbp_thread *thread, bool preempted, __u64 now)
{
	thread->requests.call.preempted_ns = preempted ? now : 0;
	thread->requests.call.wait_peer = 0;
}

RBP_INLINE void call_switch_in(struct rbp_thread *thread, const struct task_struct *task)
{
	struct rbp_call_thread *call = &thread->requests.call;

	if (!call->blocked_ns)
		return;
	__u64 woken_ns = thread->offcpu.ready_ns > call->blocked_ns ? thread->offcpu.ready_ns : call->blocked_ns;

	call->ns[RBP_CALL_IO] += woken_ns - call->blocked_ns;
	call->blocked_ns = 0;
	call->has_woken = true;
	if (call->sent_ns && !call->is_answered)
		await_from(thread, woken_ns);
	else
		call->sent_ns = 0;
	rbp_call_report(address_of(task), REPORTED_NS, thread->since_ns);
}
