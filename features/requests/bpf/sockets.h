/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sends and reads on sockets. They are events of the threads that make them, and they give a request's time in a queue.
 *
 * That time runs from when the request's bytes reached its socket. Any thread may read them, long before a request
 * begins. So each read notes their arrival by socket, and the response's send says which socket the request had.
 * No byte of what is sent or read is looked at. features/requests/hooks.c chooses among these programs.
 */
#pragma once
#include "features/requests/bpf/boundaries.h"

#define ARRIVAL_PLACES 16384

/* Two sockets that hash alike push each other out, and a request then has no queue time. */
static struct arrival {
	__u64 socket;
	__u64 latest_ns; /* of any bytes, for a unix socket */
	__u64 read_ns; /* of those that were last read; 0 after a response */
	__u64 reader; /* the start of the request that read them, or 0 */
} arrivals[ARRIVAL_PLACES];

RBP_INLINE struct arrival *arrival_place(__u64 socket)
{
	return &arrivals[(socket * 0x9e3779b97f4a7c15ULL >> 50) & (ARRIVAL_PLACES - 1)];
}

RBP_INLINE struct arrival *arrival_of(__u64 socket)
{
	struct arrival *arrival = arrival_place(socket);

	if (arrival->socket != socket)
		*arrival = (struct arrival){ .socket = socket };
	return arrival;
}

RBP_INLINE bool is_unix(const struct sock *sock)
{
	return BPF_CORE_READ(sock, __sk_common.skc_family) == FAMILY_UNIX;
}

/* An accepted socket has its listener's address or backlog. */
RBP_INLINE bool unix_was_accepted(const struct sock *sock)
{
	return bpf_core_type_exists(struct unix_sock) && BPF_CORE_READ((const struct unix_sock *)sock, addr);
}

RBP_INLINE bool was_accepted(const struct sock *sock)
{
	return is_unix(sock) ? unix_was_accepted(sock) : BPF_CORE_READ(sock, sk_max_ack_backlog);
}

/* TCP has the time of its last packet, but that may be a delayed ACK. The time of the last data is only in jiffies. */
RBP_INLINE __u64 tcp_arrival(const struct sock *sock, __u64 now)
{
	__u64 packet_ns = 1000 * BPF_CORE_READ((const struct tcp_sock *)sock, tcp_mstamp);
	__u32 jiffies = bpf_jiffies64() - BPF_CORE_READ((const struct inet_connection_sock *)sock, icsk_ack.lrcvtime);
	__u64 data_ns = now - jiffies * jiffy_ns;

	return packet_ns > data_ns + 2 * jiffy_ns ? data_ns : packet_ns;
}

/* A server that reads a body before the request begins has not kept it waiting meanwhile. Later, it is too late. */
RBP_INLINE void note_read(const struct rbp_thread *thread, const struct sock *sock, bool is_tcp, __u64 now)
{
	struct arrival *arrival = arrival_of((__u64)sock);
	const struct rbp_requests_thread *own = &thread->requests;
	__u64 reader = is_in_request(thread) ? own->start_ns : 0,
	      time_ns = is_tcp ? tcp_arrival(sock, now) : arrival->latest_ns;

	if (reader && arrival->read_ns && (arrival->reader == reader || !arrival->reader) && time_ns > reader)
		return;
	arrival->read_ns = time_ns;
	arrival->reader = reader;
}

RBP_INLINE void take_read(const struct sock *sock, bool is_tcp)
{
	struct rbp_thread *thread = find_thread(current_task());

	/* TCP has a hook of its own. */
	if (!thread || (!is_tcp && !is_unix(sock)))
		return;
	rbp_walker_ref ref = walker_for(true);
	__u64 now = bpf_ktime_get_ns();

	if (!event_start(thread, ref, EVENT_READ, now))
		return;
	if (was_accepted(sock))
		note_read(thread, sock, is_tcp, now);
	event_finish(thread, ref, now);
}

RBP_INLINE void note_response(struct rbp_requests_thread *own, rbp_walker_ref ref, __u64 socket, __u64 now)
{
	struct arrival *arrival = arrival_place(socket);

	if (!(own->flags & RBP_REQUEST_RESPONDED) && arrival->socket == socket) {
		own->arrival_ns = arrival->read_ns;
		arrival->read_ns = 0;
	}
	/* An earlier look at the path can have come while middleware was changing it. */
	if (!(own->flags & RBP_REQUEST_RESPONDED))
		own->flags = (own->flags | RBP_REQUEST_RESPONDED) & ~RBP_REQUEST_HAS_PATH;
	own->has_responded = true;
	rbp_request_name(ref, now);
}

RBP_INLINE void take_send(struct rbp_thread *thread, const struct sock *sock)
{
	rbp_walker_ref ref = walker_for(true);
	__u64 now = bpf_ktime_get_ns();
	bool is_response = was_accepted(sock);

	if (!event_start(thread, ref, is_response ? EVENT_RESPONSE : EVENT_SEND, now))
		return;
	if (is_response && is_in_request(thread))
		note_response(&thread->requests, ref, (__u64)sock, now);
	event_finish(thread, ref, now);
}

SEC("raw_tp/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, const struct sock *sock)
{
	take_read(sock, true);
	return 0;
}

/* These three are in Linux from 6.3. */

SEC("raw_tp/sock_send_length")
int BPF_PROG(on_send, const struct sock *sock)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (thread)
		take_send(thread, sock);
	return 0;
}

SEC("raw_tp/sock_recv_length")
int BPF_PROG(on_read, const struct sock *sock)
{
	take_read(sock, false);
	return 0;
}

/* It runs in the sender, which can be any process. */
SEC("raw_tp/sk_data_ready")
int BPF_PROG(on_arrival, const struct sock *sock)
{
	if (is_unix(sock) && unix_was_accepted(sock))
		arrival_of((__u64)sock)->latest_ns = bpf_ktime_get_ns();
	return 0;
}

/* The verifier knows the type of these two's argument, and would allow no arithmetic on what is read through it. */
RBP_INLINE const struct sock *sock_of(const struct socket *socket)
{
	return BPF_CORE_READ(socket, sk);
}

SEC("fentry/security_socket_sendmsg")
int BPF_PROG(before_send, const struct socket *socket)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (thread)
		take_send(thread, sock_of(socket));
	return 0;
}

SEC("fentry/security_socket_recvmsg")
int BPF_PROG(before_read, const struct socket *socket)
{
	if (find_thread(current_task()))
		take_read(sock_of(socket), false);
	return 0;
}

/* A packet is the current task's doing if it has data, and its socket is locked. */
SEC("raw_tp/net_dev_queue")
int BPF_PROG(on_packet, const struct sk_buff *packet)
{
	struct rbp_thread *thread = find_thread(current_task());
	const struct sock *sock = thread && BPF_CORE_READ(packet, data_len) ? BPF_CORE_READ(packet, sk) : 0;

	if (thread && sock && BPF_CORE_READ(sock, sk_lock.owned))
		take_send(thread, sock);
	return 0;
}
