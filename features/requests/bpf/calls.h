/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where each call to a dependency begins: at a send on an outgoing socket, at a wait on one, or at SQLite's probe.
 *
 * Each call gets a small record, with a hash in place of its stack. The stack is walked only when its hash is new.
 */
#pragma once
#include "features/requests/bpf/boundaries.h"
#include "features/requests/walker/clients.h"

/* Where only some calls are counted, those of a request's first moments go together, which keeps an N+1 whole. */
#define TOGETHER_NS 250000000
/* Others go by runs of sends. Runs of time would not do, as a thread makes fewer calls while they are counted. */
#define SENDS_IN_RUN 32

/* What a send or a wait is to the thread's calls. */
enum call_news {
	CALL_UNCOUNTED,
	CALL_SAME,
	CALL_NEW, /* walker->requests.call.record has it */
};

const volatile bool counts_calls = false;

RBP_INLINE __u64 request_of(const struct rbp_thread *thread)
{
	return is_in_request(thread) ? thread->requests.start_ns : 0;
}

RBP_INLINE bool is_drawn(const struct rbp_thread *thread, __u32 scale, __u64 now)
{
	__u64 request_ns = request_of(thread), run = thread->requests.call.sends / SENDS_IN_RUN;

	if (request_ns && now - request_ns < TOGETHER_NS)
		return !(rbp_salted_hash(0, request_ns) % scale);
	return run % scale == rbp_salted_hash(thread->added_ns, run / scale) % scale;
}

/* For how many calls one stands; 0 if it is not counted. */
RBP_INLINE __u32 call_weight(const struct rbp_requests_vm *vm, const struct rbp_thread *thread, __u64 now)
{
	const struct rbp_requests_thread *own = &thread->requests;
	__u64 request_ns = request_of(thread), scale = vm->calls.scale ?: 1;

	if (scale > 1 && !is_drawn(thread, scale, now))
		return 0;
	if (vm->scale <= 1 || !own->has_served)
		return scale;
	return request_ns && !(own->flags & RBP_REQUEST_UNTIMED) ? scale * own->weight : 0;
}

/* Tells one activation of the client from the next, by its arguments. It is 0 if there is no client. */
RBP_INLINE __u64 call_identity(const struct rbp_call_scratch *found, __u64 socket)
{
	__u64 identity = found->slot ^ socket;

	for (int i = 0; i < 4; i++)
		identity = rbp_salted_hash(identity, found->arguments[i]);
	return found->record.kind == RBP_NO_CLIENT ? 0 : identity | 1;
}

/* On the same socket. A client can be given the same objects again, so the send after an answer is a new call. */
RBP_INLINE bool call_goes_on(const struct rbp_call_thread *call, enum rbp_client_kind kind, __u64 identity)
{
	if (identity && identity != call->identity)
		return false;
	return kind == RBP_CLIENT_LOG || (call->socket && !call->is_answered);
}

/*
 * Notes the activation of `log` that the walker has found, and returns whether it had been noted before. ActiveRecord
 * connects, and begins a transaction, inside the `log` of a statement, and each of those has statements of its own.
 */
RBP_STEP int rbp_call_note_log(rbp_walker_ref ref, __u64 identity)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread)
		return false;
	const struct rbp_call_scratch *found = &walker->requests.call;
	struct rbp_counted_log *logs = thread->requests.call.logs;

	for (int i = 0; i < RBP_NESTED_LOGS; i++)
		if (logs[i].identity == identity)
			return true;
	for (int i = 0; i < RBP_NESTED_LOGS; i++) {
		if (logs[i].slot > found->slot && walker_word(walker, logs[i].slot) == logs[i].pc)
			continue;
		logs[i] = (struct rbp_counted_log){ identity, found->slot, found->pc };
		break;
	}
	return false;
}

/* Fills the site, and the client if there is one, for the current task. */
RBP_STEP int rbp_call_look(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	struct rbp_call_record *record = &walker->requests.call.record;
	__u64 ec = current_fiber(walker, BPF_CORE_READ(current_task(), THREAD_POINTER));

	__builtin_memset(record, 0, __builtin_offsetof(struct rbp_call_record, text));
	record->site = 1;
	walker->requests.cfp = 0;
	if (frames_load_fiber(walker, ec) && walker->requests.cfp)
		rbp_clients_look(ref);
	return 0;
}

RBP_STEP int rbp_call_capture(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || walker->requests.call.record.kind == RBP_NO_CLIENT)
		return 0;
	struct rbp_call_scratch *found = &walker->requests.call;

	if (found->record.kind != RBP_CLIENT_HTTP) {
		rbp_clients_capture(walker, ref);
		return 0;
	}
	/* The cache of ivars goes by these. The next walk cannot tell whether they have changed since the last. */
	rbp_look_at_gc(ref);
	rbp_walk_set_salts(walker);
	walker->sent = 0;
	if (!rbp_clients_capture_http(walker, ref, found->arguments[0], found->self)) {
		found->record.objects[0] = found->arguments[0];
		found->record.objects[1] = found->self;
	}
	return 0;
}

/* The current task uses the socket at this address, whose peer has been read; or SQLite, for 0. */
RBP_STEP int rbp_call_begin(rbp_walker_ref ref, __u64 address, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread)
		return CALL_UNCOUNTED;
	struct rbp_call_thread *call = &thread->requests.call;
	struct rbp_call_scratch *found = &walker->requests.call;
	struct rbp_call_record *record = &found->record;
	__u32 weight = call_weight(&walker->vm.requests, thread, now);
	bool is_unix = address && found->peer.family == FAMILY_UNIX;
	__u64 socket = address ? socket_id((const struct sock *)address, is_unix) : 0;

	if (!weight) {
		if (call->socket)
			rbp_call_leave(now);
		call->socket = call->identity = 0;
		return CALL_UNCOUNTED;
	}
	rbp_call_look(ref);
	/* A client can look up a name on its way to the dependency. */
	if (address && found->peer.is_datagram)
		record->kind = RBP_NO_CLIENT;
	__u64 identity = call_identity(found, socket);

	if (socket == call->socket && call->request_ns == request_of(thread) &&
	    call_goes_on(call, record->kind, identity))
		return CALL_SAME;
	record->before.header = record_header(RBP_RECORD_CALL, thread, now);
	take_call_time(call, &record->before);
	record->flags = address ? 0 : RBP_CALL_IN_PROCESS;
	if (record->kind == RBP_CLIENT_LOG && rbp_call_note_log(ref, identity))
		record->flags |= RBP_CALL_GOES_ON;
	record->weight = weight;
	record->batch = 1;
	record->request_ns = call->request_ns = request_of(thread);
	record->peer = call->peer = address ? found->peer.id : 0;
	call->site = record->site;
	call->socket = socket;
	call->identity = identity;
	call->sent_ns = 0;
	call->is_answered = true; /* until it sends */
	rbp_call_capture(ref);
	if (address)
		tell_peer(walker, thread, now);
	bool is_untold = !site_was_told(walker, ref, record->site);

	if (is_untold)
		note_site_told(walker, ref, record->site);
	if (is_untold || !call->was_walked)
		walker->requests.new_site = record->site;
	call->was_walked = true;
	return CALL_NEW;
}

RBP_STEP int rbp_call_tell(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread)
		return 0;
	struct rbp_call_record *record = &walker->requests.call.record;
	__u64 bytes = record->bytes;

	RBP_OPAQUE(bytes);
	/* The objects that user space has to read could soon be freed. */
	thread->requests.call.is_lost =
		bytes > sizeof(record->text) ||
		!emit_shared(thread, record, sizeof(*record) - sizeof(record->text) + bytes, record->objects[1]);
	if (thread->requests.call.is_lost)
		__sync_fetch_and_add(&lost_calls, record->weight);
	return 0;
}

/* For a program that runs in the thread's own code. The address is that of an outgoing socket, or 0 for SQLite. */
RBP_INLINE void note_call(struct rbp_thread *thread, rbp_walker_ref ref, __u64 address, bool is_after, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || !walker_acquire(walker, thread, now)) {
		__sync_fetch_and_add(&lost_calls, 1);
		thread->requests.call.socket = 0;
		return;
	}
	/* Datagrams are mostly metrics and logs, which nobody waits for. */
	if (walker_begin(walker, thread) &&
	    (!address || (rbp_peer_read(ref, address) && !walker->requests.call.peer.is_datagram))) {
		thread->requests.call.sends++;
		int news = rbp_call_begin(ref, address, now);

		if (news != CALL_UNCOUNTED && address)
			call_sent(thread, walker->requests.call.peer.family == FAMILY_UNIX, is_after, now);
		if (walker->requests.new_site) {
			look_at_current(walker, ref, thread);
			walker_send(walker, ref, thread, RBP_RECORD_CALL_SITE, now);
			walker->requests.new_site = 0;
		}
		if (news == CALL_NEW)
			rbp_call_tell(ref);
	}
	walker_release(walker);
	count_time_since(now);
}

/* The current task blocks on the socket at this address. Returns whether that is its call's, new or not. */
RBP_STEP int rbp_call_await(rbp_walker_ref ref, __u64 address, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());
	const struct sock *sock = (const struct sock *)address;

	if (!walker || !thread)
		return false;
	struct rbp_call_thread *call = &thread->requests.call;
	bool is_unix = BPF_CORE_READ(sock, __sk_common.skc_family) == FAMILY_UNIX;
	bool is_same = call->socket == socket_id(sock, is_unix) && call->request_ns == request_of(thread);

	/* Nothing but its peer tells a unix socket from an earlier one at its address. */
	if (is_same && (!is_unix || call->sent_ns)) {
		call->wait_peer = call->peer;
		return true;
	}
	if (was_accepted(sock, is_unix)) {
		call->wait_peer = RBP_PEER_CLIENT;
		return false;
	}
	call->wait_peer = rbp_peer_read(ref, address);
	if (!call->wait_peer || (is_same && call->wait_peer == call->peer))
		return call->wait_peer != 0;
	tell_peer(walker, thread, now);
	if (rbp_call_begin(ref, address, now) != CALL_NEW)
		return call->socket != 0;
	/* Its send was counted, before some other call or none. But `log` is counted wherever it is first seen. */
	if (walker->requests.call.record.kind != RBP_CLIENT_LOG)
		walker->requests.call.record.flags |= RBP_CALL_GOES_ON;
	rbp_call_tell(ref);
	return true;
}

/* A wait for the GVL, or in a system call that names no one descriptor, may still be one for the answer. */
RBP_INLINE void call_block(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread, __u64 now)
{
	struct rbp_call_thread *call = &thread->requests.call;
	__u32 state = thread->offcpu.state;

	if (!counts_calls || state == RBP_GVL_WAIT)
		return;
	__s64 awaited = state == RBP_IO ? rbp_awaited_descriptor(ref) : 0;

	if (awaited == NO_DESCRIPTOR)
		return;
	__u64 address = state == RBP_IO ? rbp_socket_at(awaited) : 0;

	if (address && rbp_call_await(ref, address, now)) {
		call_blocked(call, now);
		walker->wait.place = call->site;
	} else if (call->socket) {
		rbp_call_leave(now);
	}
	walker->wait.needs_walk |= walker->requests.new_site != 0;
}
