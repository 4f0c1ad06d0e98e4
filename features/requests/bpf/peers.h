/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which socket a blocked thread waits for, and who is at the other end of a socket. */
#pragma once
#include "features/requests/abi/records.h"
#include "features/requests/bpf/arrivals.h"
#include "features/requests/bpf/told.h"

enum {
	CALL_READ = RBP_ARM64 ? 63 : 0,
	CALL_READV = RBP_ARM64 ? 65 : 19,
	CALL_RECVFROM = RBP_ARM64 ? 207 : 45,
	CALL_RECVMSG = RBP_ARM64 ? 212 : 47,
	CALL_WRITE = RBP_ARM64 ? 64 : 1,
	CALL_WRITEV = RBP_ARM64 ? 66 : 20,
	CALL_SENDTO = RBP_ARM64 ? 206 : 44,
	CALL_SENDMSG = RBP_ARM64 ? 211 : 46,
	CALL_CONNECT = RBP_ARM64 ? 203 : 42,
	CALL_PPOLL = RBP_ARM64 ? 73 : 271,
	CALL_POLL = RBP_ARM64 ? CALL_PPOLL : 7,
	CALL_PSELECT = RBP_ARM64 ? 72 : 270,
	CALL_SELECT = RBP_ARM64 ? CALL_PSELECT : 23,
};

#define NO_DESCRIPTOR (-1LL)

/*
 * The descriptor that the call in walker->wait is blocked on. Up to Ruby 3.2 one thread also watches the VM's own
 * descriptor for signals, so a second is allowed. Of more, none is the one.
 */
RBP_STEP __s64 rbp_awaited_descriptor(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return NO_DESCRIPTOR;
	const struct rbp_system_call *call = &walker->wait.call;
	__s64 number = call->number;
	__u32 first = call->arguments[0];

	if (number == CALL_PPOLL || number == CALL_POLL) {
		__u64 entry = call->arguments[1] - 1 < 2 ? walker_word(walker, call->arguments[0]) : 0;

		return entry ? (__u32)entry : NO_DESCRIPTOR;
	}
	if (number == CALL_PSELECT || number == CALL_SELECT) {
		__u32 last = first - 1;
		__u64 readers = call->arguments[1] ? walker_word(walker, call->arguments[1] + last / 64 * 8ULL) : 0;
		__u64 others = readers & ~(1ULL << last % 64);

		return !first || (others & (others - 1)) ? NO_DESCRIPTOR : last;
	}
	if (number == CALL_READ || number == CALL_RECVFROM || number == CALL_READV || number == CALL_RECVMSG ||
	    number == CALL_WRITE || number == CALL_SENDTO || number == CALL_WRITEV || number == CALL_SENDMSG ||
	    number == CALL_CONNECT)
		return first;
	return NO_DESCRIPTOR;
}

/* The address of the current task's socket with this descriptor; 0 for anything else, and for one that listens. */
RBP_STEP __u64 rbp_socket_at(__u32 descriptor)
{
	const struct task_struct *task = current_task();
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct file *file = 0;

	if (descriptor >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(__u64), BPF_CORE_READ(table, fd) + descriptor);
	const struct socket *socket = file ? BPF_CORE_READ(file, private_data) : 0;
	/* Only a socket's data points back to its file. */
	const struct sock *sock = socket && BPF_CORE_READ(socket, file) == file ? BPF_CORE_READ(socket, sk) : 0;

	return sock && BPF_CORE_READ(sock, __sk_common.skc_state) != SOCKET_LISTENS ? address_of(sock) : 0;
}

RBP_INLINE bool read_unix_path(const struct sock *sock, struct rbp_peer_record *record)
{
	const struct sock *peer = unix_peer_of(sock);
	const struct unix_address *address = peer ? BPF_CORE_READ((const struct unix_sock *)peer, addr) : 0;
	__u64 size = address ? (__u32)BPF_CORE_READ(address, len) - sizeof(record->family) : 0;

	RBP_OPAQUE(size);
	return address && size < sizeof(record->address) &&
	       !bpf_probe_read_kernel(record->address, size,
				      (const char *)address + bpf_core_field_offset(address->name) +
					      sizeof(record->family));
}

/*
 * Fills walker->requests.call.peer for an outgoing socket, and returns its id. That is 0 if the other end has no
 * address, as that of a socketpair has not.
 */
RBP_STEP __u64 rbp_peer_read(rbp_walker_ref ref, __u64 address)
{
	struct rbp_walker *walker = walker_at(ref);
	const struct sock *sock = (const struct sock *)address;

	if (!walker)
		return 0;
	struct rbp_peer_record *record = &walker->requests.call.peer;

	*record = (struct rbp_peer_record){ .family = BPF_CORE_READ(sock, __sk_common.skc_family),
					    .is_datagram = BPF_CORE_READ(sock, sk_type) == SOCKET_DATAGRAM };
	/* One that has been reset no longer shows whether it was accepted. */
	if (!record->is_datagram && BPF_CORE_READ(sock, __sk_common.skc_state) == SOCKET_CLOSED)
		return 0;
	if (record->family == FAMILY_INET)
		record->address[0] = BPF_CORE_READ(sock, __sk_common.skc_daddr);
	else if (record->family == FAMILY_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(record->address, 16, &sock->__sk_common.skc_v6_daddr);
	else if (record->family != FAMILY_UNIX || !read_unix_path(sock, record))
		return 0;
	if (record->family != FAMILY_UNIX && !(record->port = BPF_CORE_READ(sock, __sk_common.skc_dport)))
		return 0;
	__u64 id = record->port << 1 | record->is_datagram;

	for (int i = 0; i < RBP_PEER_BYTES / 8 && (i < 2 || record->address[i]); i++)
		id = rbp_salted_hash(id, record->address[i]);
	return record->id = id | 2;
}

/* After that. */
RBP_INLINE void tell_peer(struct rbp_walker *walker, const struct rbp_thread *thread, __u64 now)
{
	struct rbp_peer_record *record = &walker->requests.call.peer;

	if (was_told(walker, record->id, FOR_GOOD))
		return;
	note_told(walker, record->id, FOR_GOOD);
	record->header = record_header(RBP_RECORD_PEER, thread, now);
	emit_shared(thread, record, sizeof(*record), false);
}
