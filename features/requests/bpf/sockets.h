/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends and reads on sockets, as events of the threads that make them. No byte of what is sent or read is looked at.
 * Every process on the host pays for each hook that it passes, so there are only three: that of TCP's reads, and those
 * for sends and for reads of unix sockets, which features/requests/hooks.c chooses.
 */
#pragma once
#include "features/requests/bpf/calls.h"

/* Most sends and reads are a request's own calls to a database, and those say nothing new. */
RBP_INLINE bool is_news(const struct rbp_thread *thread, bool is_accepted)
{
	return is_accepted || !(is_in_request(thread) && (thread->requests.flags & RBP_REQUEST_WILL_RESPOND));
}

SEC("raw_tp/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, const struct sock *sock)
{
	struct rbp_thread *thread = find_thread(current_task());
	bool is_accepted = thread && was_accepted(sock, false);

	if (!thread)
		return 0;
	if (!is_accepted && thread->requests.call.socket)
		rbp_call_read(address_of(sock), false);
	if (!some_marked || !is_news(thread, is_accepted))
		return 0;
	rbp_walker_ref ref = walker_for(true);
	__u64 now = bpf_ktime_get_ns();

	if (!event_start(thread, ref, EVENT_READ, now))
		return 0;
	if (is_accepted)
		note_tcp_read(sock, is_in_request(thread) ? thread->requests.start_ns : 0, now);
	event_finish(thread, ref, now);
	return 0;
}

RBP_INLINE void take_response(struct rbp_thread *thread, const struct sock *sock, bool is_unix, bool is_after)
{
	struct rbp_requests_thread *own = &thread->requests;
	rbp_walker_ref ref = walker_for(true);
	__u64 now = bpf_ktime_get_ns();

	if (!event_start(thread, ref, EVENT_RESPONSE, now))
		return;
	if (is_in_request(thread) && !(own->flags & RBP_REQUEST_RESPONDED)) {
		own->arrival_ns = take_arrival(sock, is_unix, is_unix && is_after, own->start_ns, now);
		/* An earlier look at the path can have come while middleware was changing it. */
		own->flags = (own->flags | RBP_REQUEST_RESPONDED) & ~(RBP_REQUEST_WILL_RESPOND | RBP_REQUEST_HAS_PATH);
		own->has_responded = true;
	}
	if (is_in_request(thread))
		rbp_request_name(ref, true, now);
	event_finish(thread, ref, now);
}

/* A send on an outgoing socket, or for NULL a statement in the process itself. */
RBP_INLINE void take_call(struct rbp_thread *thread, const struct sock *sock, bool is_after)
{
	rbp_walker_ref ref = walker_for(true);
	__u64 now = bpf_ktime_get_ns();

	if (some_marked && is_news(thread, false) && event_start(thread, ref, EVENT_SEND, now)) {
		event_finish(thread, ref, now);
		now = bpf_ktime_get_ns();
	}
	note_call(thread, ref, address_of(sock), is_after, now);
}

/* `is_after`: the hook runs once the send has been made. */
RBP_INLINE void take_send(const struct sock *sock, bool is_unix, bool is_after)
{
	const struct sock *peer = is_unix ? unix_peer_of(sock) : 0;

	if (peer && was_accepted(peer, true))
		note_unix_arrival(peer);
	else if (peer)
		note_unix_answer(peer);
	struct rbp_thread *thread = find_thread(current_task());

	if (thread && !was_accepted(sock, is_unix))
		take_call(thread, sock, is_after);
	else if (thread && some_marked)
		take_response(thread, sock, is_unix, is_after);
}

/* From Linux 6.3. */
SEC("tp_btf/sock_send_length")
int BPF_PROG(on_send, const struct sock *sock)
{
	take_send(sock, sock->__sk_common.skc_family == FAMILY_UNIX, true);
	return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(on_unix_read, const struct sock *sock, int result)
{
	if (sock->__sk_common.skc_family == FAMILY_UNIX && result > 0)
		rbp_call_read(address_of(sock), true);
	return 0;
}

/* A read that finds nothing yet may get the answer later, with no second hook. */
SEC("fentry/security_socket_recvmsg")
int BPF_PROG(before_unix_read, const struct socket *socket)
{
	const struct sock *sock = socket->sk;
	struct rbp_thread *thread = sock->__sk_common.skc_family == FAMILY_UNIX ? find_thread(current_task()) : 0;

	if (!thread || thread->requests.call.socket != address_of(sock))
		return 0;
	if (sock->sk_receive_queue.qlen)
		rbp_call_read(address_of(sock), true);
	thread->requests.call.is_answered = true;
	return 0;
}

SEC("fentry/security_socket_sendmsg")
int BPF_PROG(before_send, const struct socket *socket)
{
	take_send(socket->sk, socket->sk->__sk_common.skc_family == FAMILY_UNIX, false);
	return 0;
}

/* A packet is the current task's doing if it has data, and its socket is locked. */
SEC("raw_tp/net_dev_queue")
int BPF_PROG(on_packet, const struct sk_buff *packet)
{
	if (!find_thread(current_task()) || !BPF_CORE_READ(packet, data_len))
		return 0;
	const struct sock *sock = BPF_CORE_READ(packet, sk);

	if (sock && BPF_CORE_READ(sock, sk_lock.owned))
		take_send(sock, false, false);
	return 0;
}
