/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * How long a dependency takes over a call.
 *
 * That is not how long the thread is blocked. Many clients give up the GVL to send, and may get it back only when the
 * answer has long been there. So the time runs from the send until the answer arrives at the socket, whatever the
 * thread does meanwhile. To that comes any later time for which the thread is blocked on the same socket.
 *
 * TCP keeps the time of arrival, which is taken at the read. For a unix socket it is taken in the sender.
 */
#pragma once
#include "features/requests/bpf/peers.h"

#define ANSWER_PLACES 4096
/* A thread's time is reported with its next call, unless it has this much. */
#define REPORTED_NS 10000000
/* The server that a send wakes can take the sender's CPU. The send's hook then runs this soon after its return. */
#define REST_OF_SEND_NS 15000

__u64 lost_calls = 0; /* whose record found no room */

/* Unix sockets that await an answer, and when its first bytes came. */
static struct answer {
	__u64 socket, time_ns;
} answers[ANSWER_PLACES];

RBP_INLINE struct answer *answer_of(__u64 socket)
{
	return &answers[rbp_salted_hash(0, socket) & (ANSWER_PLACES - 1)];
}

/* Some process has sent to this socket. Returns whether that is one of a call's. */
RBP_INLINE bool note_unix_answer(const struct sock *sock)
{
	struct answer *answer = answer_of(address_of(sock));

	if (answer->socket != address_of(sock) || was_accepted(sock, true))
		return false;
	answer->time_ns = answer->time_ns ?: bpf_ktime_get_ns();
	return true;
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

/* What woke the thread was the answer, unless that came clearly later. */
RBP_INLINE void take_answer(struct rbp_call_thread *call, __u64 arrival_ns, __u64 now)
{
	if (call->sent_ns && (!call->has_woken || arrival_ns > call->sent_ns + 2 * jiffy_ns)) {
		rbp_call_charge(arrival_ns);
		rbp_call_report(address_of(current_task()), REPORTED_NS, now);
	}
	call->sent_ns = 0;
}

/* Looks whether the current task's call on a unix socket was answered before this time. */
RBP_STEP int rbp_call_check_answer(__u64 before_ns)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (!thread || !thread->requests.call.is_unix)
		return 0;
	struct rbp_call_thread *call = &thread->requests.call;
	struct answer *answer = answer_of(call->socket);
	__u64 time_ns = answer->time_ns;

	if (answer->socket != call->socket || !time_ns || time_ns >= before_ns)
		return 0;
	answer->time_ns = 0;
	call->answer = call->answer ?: RBP_ANSWER_CAME;
	take_answer(call, time_ns, time_ns);
	return 0;
}

/* The current task reads from an outgoing TCP socket. */
RBP_STEP int rbp_call_read(__u64 address)
{
	struct rbp_thread *thread = find_thread(current_task());
	const struct sock *sock = (const struct sock *)address;

	if (!thread)
		return 0;
	struct rbp_call_thread *call = &thread->requests.call;

	if ((call->answer == RBP_ANSWER_TAKEN && !call->sent_ns) || call->socket != socket_id(sock, false))
		return 0;
	__u64 now = bpf_ktime_get_ns(), arrival_ns = tcp_arrival(sock, now);

	notice_switch_in(thread, jiffy_ns, now);
	call->answer = RBP_ANSWER_TAKEN;
	take_answer(call, arrival_ns < now ? arrival_ns : now, now);
	count_time_since(now);
	return 0;
}

/* The current task turns to something else. It may never read an answer, or only much later. */
RBP_STEP int rbp_call_leave(__u64 now)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (!thread)
		return 0;
	rbp_call_check_answer(~0ULL);
	thread->requests.call.sent_ns = 0;
	rbp_call_report(address_of(current_task()), 1, now);
	return 0;
}

/* When the send began whose hook runs now. */
RBP_INLINE __u64 send_time(const struct rbp_thread *thread, bool is_after, __u64 now)
{
	__u64 preempted_ns = thread->requests.call.preempted_ns;

	return is_after && preempted_ns && now - thread->since_ns < REST_OF_SEND_NS ? preempted_ns : now;
}

/* The thread has sent on its call's socket. `sent_ns` is from send_time(). */
RBP_INLINE void call_sent(struct rbp_thread *thread, __u64 sent_ns)
{
	struct rbp_call_thread *call = &thread->requests.call;
	struct answer *answer = answer_of(call->socket);

	await_from(thread, sent_ns);
	if (sent_ns == call->preempted_ns)
		call->waits_ns[RBP_CALL_RUNNABLE] -= thread->since_ns - sent_ns;
	call->preempted_ns = 0;
	call->answer = RBP_UNANSWERED;
	call->has_woken = false;
	if (call->is_unix && (answer->socket != call->socket || answer->time_ns < sent_ns))
		*answer = (struct answer){ .socket = call->socket };
}

/* The thread blocks on its call's socket. */
RBP_INLINE void call_blocked(struct rbp_call_thread *call, bool to_read, __u64 now)
{
	rbp_call_charge(now);
	call->blocked_ns = now;
	call->blocks_to_read = to_read;
}

RBP_INLINE void call_switch_out(struct rbp_thread *thread, bool preempted, __u64 now)
{
	struct rbp_call_thread *call = &thread->requests.call;

	call->preempted_ns = preempted ? now : 0;
	call->wait_peer = 0;
	if (call->is_unix && call->sent_ns)
		rbp_call_check_answer(~0ULL);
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
	if (call->sent_ns)
		await_from(thread, woken_ns);
	if (call->is_unix && call->blocks_to_read)
		call->answer = RBP_ANSWER_TAKEN;
	rbp_call_report(address_of(task), REPORTED_NS, thread->since_ns);
}
