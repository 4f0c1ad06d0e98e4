/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * When each request's bytes reached its socket, which is where its time in a queue begins. That can be long before a
 * thread begins the request. So the time is noted by socket, and the response's send says which socket a request had.
 *
 * TCP keeps the time of its last packet, which is taken when any thread reads the socket. A unix socket keeps none, so
 * the time is taken in the sender, which can be any process on the host.
 */
#pragma once
#include "bpf/feature.h"

#define ARRIVAL_PLACES 16384
#define ARRIVAL_WAYS 4 /* the places that one socket may take */
/* The hook runs after a send, and the server that it wakes can take the sender's CPU for about this long at most. */
#define LATE_SENDER_NS 20000000
/* A shorter wait is part of any handshake, as the server passes it between its threads. */
#define LEAST_HANDSHAKE_WAIT_NS 5000000

/* A socket that finds its places taken pushes out the oldest, whose request then has no queue time. */
static struct arrival {
	__u64 socket;
	__u64 time_ns; /* 0 after a response */
	union {
		struct {
			__u64 reader; /* the start of the request that read those bytes, or 0 */
			__u64 read_ns; /* when they were read */
			__u64 waited_ns; /* by the request's earlier bytes, such as those of a TLS handshake */
		}; /* TCP */
		__u64 answered_ns; /* unix: when a response came before its sender's hook had run, or 0 */
	};
} arrivals[ARRIVAL_PLACES];

RBP_STEP int rbp_arrival_place(__u64 socket)
{
	__u64 first = rbp_salted_hash(0, socket), oldest_ns = ~0ULL;
	__u32 oldest = 0;

	for (__u32 way = 0; way < ARRIVAL_WAYS; way++) {
		__u32 place = (first + way) & (ARRIVAL_PLACES - 1);

		if (arrivals[place].socket == socket)
			return place;
		oldest = arrivals[place].time_ns < oldest_ns ? place : oldest;
		oldest_ns = arrivals[place].time_ns < oldest_ns ? arrivals[place].time_ns : oldest_ns;
	}
	arrivals[oldest & (ARRIVAL_PLACES - 1)] = (struct arrival){ .socket = socket };
	return oldest;
}

/* The next connection may get the same address, but it has another hash. */
RBP_INLINE __u64 socket_id(const struct sock *sock, bool is_unix)
{
	__u64 hash = is_unix ? 0 : BPF_CORE_READ(sock, __sk_common.skc_hash);

	return address_of(sock) ^ hash << 32;
}

RBP_INLINE struct arrival *arrival_of(const struct sock *sock, bool is_unix)
{
	return &arrivals[rbp_arrival_place(socket_id(sock, is_unix)) & (ARRIVAL_PLACES - 1)];
}

/*
 * For a listener with a backlog of 0. A port that connect() chose is marked, but a client can bind too. Then only the
 * side that connected has its SYN among the bytes that were acknowledged.
 */
RBP_STEP int rbp_tcp_was_accepted(__u64 address)
{
	const struct tcp_sock *tcp = (const struct tcp_sock *)address;
	const struct inet_bind_bucket *port = BPF_CORE_READ(tcp, inet_conn.icsk_bind_hash);

	if (!port || BPF_CORE_READ(port, fastreuse) < 0)
		return false;
	__u32 sent = BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
	__u32 in_flight = BPF_CORE_READ(tcp, snd_nxt) - BPF_CORE_READ(tcp, snd_una);

	return (__u32)BPF_CORE_READ(tcp, bytes_acked) + in_flight != sent + 1;
}

/* An accepted socket has its listener's address, or for TCP its backlog. */
RBP_INLINE bool was_accepted(const struct sock *sock, bool is_unix)
{
	if (!is_unix)
		return BPF_CORE_READ(sock, sk_max_ack_backlog) ||
		       (BPF_CORE_READ(sock, sk_protocol) == PROTOCOL_TCP && rbp_tcp_was_accepted(address_of(sock)));
	return bpf_core_type_exists(struct unix_sock) && BPF_CORE_READ((const struct unix_sock *)sock, addr);
}

/*
 * The last packet may be a delayed ACK. The time of the last data is only in jiffies, but that data often acknowledged
 * a send, and the time of that is exact.
 */
RBP_INLINE __u64 tcp_arrival(const struct sock *sock, __u64 now)
{
	__u64 packet_ns = 1000 * BPF_CORE_READ((const struct tcp_sock *)sock, tcp_mstamp);
	__u32 jiffies = bpf_jiffies64() - BPF_CORE_READ((const struct inet_connection_sock *)sock, icsk_ack.lrcvtime);
	__u64 data_ns = now - jiffies * jiffy_ns;

	if (packet_ns <= data_ns + 2 * jiffy_ns)
		return packet_ns;
	__u64 acknowledged_ns = 1000 * BPF_CORE_READ((const struct tcp_sock *)sock, delivered_mstamp);

	return acknowledged_ns + jiffy_ns - data_ns < 2 * jiffy_ns ? acknowledged_ns : data_ns;
}

/*
 * `reader` is the start of the reading thread's request, or 0. A server that waits for a whole body before it begins
 * has not kept the request waiting meanwhile. But bytes that come after it has begun say nothing of its queue.
 */
RBP_INLINE void note_tcp_read(const struct sock *sock, __u64 reader, __u64 now)
{
	struct arrival *arrival = arrival_of(sock, false);
	__u64 time_ns = tcp_arrival(sock, now);

	if (reader && arrival->time_ns && (arrival->reader == reader || !arrival->reader) && time_ns > reader)
		return;
	if (!arrival->time_ns)
		arrival->waited_ns = 0;
	else if (time_ns > arrival->read_ns && arrival->read_ns > arrival->time_ns + LEAST_HANDSHAKE_WAIT_NS)
		arrival->waited_ns += arrival->read_ns - arrival->time_ns;
	arrival->time_ns = time_ns;
	arrival->read_ns = now;
	arrival->reader = reader;
}

RBP_INLINE const struct sock *unix_peer_of(const struct sock *sock)
{
	return bpf_core_type_exists(struct unix_sock) ? BPF_CORE_READ((const struct unix_sock *)sock, peer) : 0;
}

/* Some process has sent to an accepted unix socket. */
RBP_INLINE void note_unix_arrival(const struct sock *peer)
{
	struct arrival *arrival = arrival_of(peer, true);
	__u64 now = bpf_ktime_get_ns();

	arrival->time_ns = now - arrival->answered_ns < LATE_SENDER_NS ? 0 : now;
	arrival->answered_ns = 0;
}

/*
 * For the first send of the response to a request that began at `start_ns`. It is as much earlier as the request's
 * first bytes waited; or 0 if it is not known.
 */
RBP_INLINE __u64 take_arrival(const struct sock *sock, bool is_unix, bool sender_may_be_late, __u64 start_ns, __u64 now)
{
	struct arrival *arrival = arrival_of(sock, is_unix);
	__u64 time_ns = arrival->time_ns && !is_unix ? arrival->time_ns - arrival->waited_ns : arrival->time_ns;

	arrival->time_ns = 0;
	if (time_ns || !sender_may_be_late || now - start_ns >= LATE_SENDER_NS)
		return time_ns;
	arrival->answered_ns = now;
	return now;
}
