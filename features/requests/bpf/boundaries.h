/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where each request begins and ends.
 *
 * Ruby calls nothing at those moments that could be hooked cheaply. So at each event of a thread (a switch, a tick, a
 * send or a read on a socket, a hit of the job probe) its stack is checked for a marker's frame. A request began at the
 * last event outside that frame, and ended at the first one after it. A server reads each request just before and
 * answers it inside the frame, so these are close to the truth. As every switch is an event, the thread was on a CPU
 * for all the time between two of them, and the request's waits are the difference of the thread's totals.
 */
#pragma once
#include "features/requests/bpf/call_times.h"
#include "features/requests/bpf/collector.h"
#include "features/requests/walker/capture.h"

#define KEY_MEMORIES 8192
#define COUNTING_RUN 64
#define LEAST_CLAIMING_RUN_NS 200000
#define RUNNER_NS 100000

enum request_event {
	EVENT_WALK,
	EVENT_BLOCK,
	EVENT_PREEMPTION,
	EVENT_READ,
	EVENT_SEND,
	EVENT_RESPONSE, /* a send on an accepted socket */
	EVENT_PROBE,
};

bool some_marked = false; /* some process has a marker */
__u64 lost_requests = 0; /* whose record found no room */

static __u64 key_memories[KEY_MEMORIES];

RBP_INLINE __u64 *keys_memory(__u64 hash)
{
	return &key_memories[hash >> 32 & (KEY_MEMORIES - 1)];
}

RBP_INLINE bool is_in_request(const struct rbp_thread *thread)
{
	return thread->requests.place == RBP_PLACE_INSIDE;
}

RBP_INLINE struct rbp_requests_walk request_so_far(const struct rbp_requests_thread *own, __u64 now)
{
	return (struct rbp_requests_walk){ .start_ns = own->start_ns,
					   .running_ns = now - own->start_ns - own->off_ns,
					   .marker = own->frame.marker };
}

RBP_INLINE bool emit_header(const struct rbp_thread *thread, __u32 kind, __u64 now)
{
	struct rbp_record record = record_header(kind, thread, now);

	return emit_shared(thread, &record, sizeof(record), false);
}

/*
 * Tells user space what the current task's request is called, unless that is no news. A page cannot be read while the
 * kernel moves it, so a name with a part missing waits for the last chance.
 */
RBP_STEP int rbp_request_name(rbp_walker_ref ref, bool is_last_chance, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread || (thread->requests.flags & RBP_REQUEST_NAMED))
		return 0;
	struct rbp_requests_thread *own = &thread->requests;
	struct rbp_name_record *record = &walker->requests.record;

	walker->read_errors = 0;
	int source = rbp_name_capture(walker, ref, own->frame.marker, own->frame.subject);
	__u16 news = source == RBP_NAME_BY_PATH ? RBP_REQUEST_HAS_PATH : RBP_REQUEST_NAMED;
	__u64 bytes = record->name.bytes;

	RBP_OPAQUE(bytes);
	if (source == RBP_NO_NAME || (own->flags & news) || (walker->read_errors && !is_last_chance) ||
	    bytes > sizeof(record->name.texts))
		return 0;
	record->header = record_header(RBP_RECORD_REQUEST_NAME, thread, now);
	record->start_ns = own->start_ns;
	if (emit_shared(thread, record, sizeof(*record) - sizeof(record->name.texts) + bytes, false))
		own->flags |= news;
	return 0;
}

/* The current task's request has ended. */
RBP_STEP int rbp_request_end(__u64 end_ns)
{
	struct rbp_thread *thread = find_thread(current_task());

	if (!thread)
		return 0;
	struct rbp_requests_thread *own = &thread->requests;
	struct rbp_end_record record = { .header = record_header(RBP_RECORD_REQUEST_END, thread, end_ns),
					 .start_ns = own->start_ns,
					 .arrival_ns = own->arrival_ns,
					 .off_ns = own->off_ns,
					 .gc_ns = own->gc_ns,
					 .flags = own->flags,
					 .weight = own->weight,
					 .marker = own->frame.marker };

	for (int i = 0; i < RBP_REQUEST_WAITS; i++)
		record.waits_ns[i] = thread->wall_ns[RBP_RUNNABLE + i] - own->waits_ns[i];
	if (!emit_shared(thread, &record, sizeof(record), false))
		__sync_fetch_and_add(&lost_requests, own->weight);
	own->place = RBP_PLACE_OUTSIDE;
	return 0;
}

/*
 * Where counting costs too much, a thread counts only some runs of its requests. It has to tell its place in a run
 * without a look at its stack, so it goes by its responses and its hits of the probe. Runs of time would not do: a busy
 * server gets through fewer requests while they are counted.
 */
RBP_INLINE bool is_counted(const struct rbp_requests_vm *vm, __u32 turn)
{
	return vm->scale <= 1 || !(turn / COUNTING_RUN % vm->scale);
}

RBP_INLINE bool takes_turn(enum request_event event)
{
	return event == EVENT_RESPONSE || event == EVENT_PROBE;
}

/* Is the fiber that was last loaded run by the current task, and always by it? */
RBP_STEP int rbp_request_is_own(rbp_walker_ref ref, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread)
		return false;
	const struct rbp_walker_layout *layout = &walker->vm.layout;
	__u64 ruby_thread = walker->requests.thread;

	if (layout->has_mn_threads &&
	    !(walker_word(walker, ruby_thread + layout->thread_status) & VIEW_DEDICATED_THREAD)) {
		if (!thread->requests.has_served)
			thread->requests.has_served = emit_header(thread, RBP_RECORD_MN_REQUEST, now);
		return false;
	}
	/*
	 * A kernel thread that waits to be used again still names its last Ruby thread, whose memory may be another's.
	 */
	if (!layout->reuses_kernel_threads)
		return true;
	__u64 native = layout->thread_native ? walker_word(walker, ruby_thread + layout->thread_native) : ruby_thread;

	return walker_word(walker, native + layout->thread_pthread) == thread->pointer - walker->vm.pthread_bytes;
}

/* The current task has begun the request in walker->requests.frame. */
RBP_STEP int rbp_request_begin(rbp_walker_ref ref, __u64 start_ns)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread)
		return 0;
	struct rbp_requests_thread *own = &thread->requests;

	own->flags = own->place == RBP_PLACE_WOKEN ? RBP_REQUEST_AFTER_WAKING : 0;
	if (own->place == RBP_PLACE_UNSEEN || !is_counted(&walker->vm.requests, own->turn))
		own->flags = RBP_REQUEST_UNTIMED;
	if (own->has_responded && rbp_marks_rack(frames_marker(walker, walker->requests.frame.marker)))
		own->flags |= RBP_REQUEST_WILL_RESPOND;
	own->weight = walker->vm.requests.scale ?: 1;
	own->frame = walker->requests.frame;
	own->home = own->home ?: own->frame.ec;
	own->start_ns = start_ns + (start_ns == own->start_ns);
	own->arrival_ns = own->off_ns = own->gc_ns = 0;
	for (int i = 0; i < RBP_REQUEST_WAITS; i++)
		own->waits_ns[i] = thread->wall_ns[RBP_RUNNABLE + i];
	own->place = RBP_PLACE_INSIDE;
	own->has_served = true;
	return 0;
}

/* The ec of the fiber that runs on the kernel thread with this thread pointer; or 0. */
RBP_INLINE __u64 current_fiber(struct rbp_walker *walker, __u64 pointer)
{
	__u64 current = rbp_view_current_word(walker, pointer);

	if (walker->vm.layout.current_thread == RBP_EC_IN_TLS || !current)
		return current;
	return walker_word(walker, current + walker->vm.layout.thread_ec);
}

/* Looks for a request of the current task. One can resume a fiber, so the one that it began in is searched too. */
RBP_STEP int rbp_request_find(rbp_walker_ref ref, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread)
		return RBP_NO_NEWS;
	__u64 ec = current_fiber(walker, thread->pointer);

	if (!ec)
		return RBP_NOT_THERE;
	struct rbp_requests_thread *own = &thread->requests;
	int sight = rbp_frames_search(ref, ec, 0);

	if (sight == RBP_NOT_THERE && own->home && own->home != ec &&
	    rbp_frames_search(ref, own->home, walker->requests.thread) == RBP_THERE)
		sight = RBP_THERE;
	/* The first event after a request is not in one of its fibers. */
	if (sight == RBP_NOT_THERE && (!own->home || is_in_request(thread)))
		own->home = ec;
	if (sight == RBP_THERE)
		return rbp_request_is_own(ref, now) ? RBP_THERE : RBP_NOT_THERE;
	return sight;
}

RBP_INLINE __u64 type_at(struct rbp_walker *walker, __u64 object)
{
	return walker_word(walker, object) & RBP_T_MASK;
}

/* Compaction can move a request's identity. But then the old object is gone, and the request has yet to respond. */
RBP_INLINE bool is_same_request(struct rbp_walker *walker, const struct rbp_requests_thread *own)
{
	__u64 identity = walker->requests.frame.identity;

	return identity == own->frame.identity || ((own->flags & RBP_REQUEST_WILL_RESPOND) &&
						   type_at(walker, own->frame.identity) != type_at(walker, identity));
}

/* Is the thread's request still on its stack? */
RBP_INLINE enum rbp_sight request_sight(struct rbp_walker *walker, rbp_walker_ref ref,
					const struct rbp_requests_thread *own)
{
	enum rbp_sight sight = rbp_frames_check(ref, own->frame.ec, own->frame.slot, own->frame.marker);

	return sight == RBP_THERE && !is_same_request(walker, own) ? RBP_NOT_THERE : sight;
}

RBP_INLINE bool request_goes_on(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_requests_thread *own)
{
	enum rbp_sight sight = request_sight(walker, ref, own);

	if (sight == RBP_THERE)
		own->frame = walker->requests.frame;
	return sight != RBP_NOT_THERE;
}

/*
 * How much of the time between two events, one on each side of a marker's frame, is taken to be outside it. A web
 * server does little there. A job runner decodes a reply, or builds its next query, for about RUNNER_NS. Of a call
 * nothing is known.
 */
RBP_INLINE __u64 time_outside(const struct rbp_marker *marker, __u64 between_ns)
{
	if (rbp_marks_rack(marker))
		return 0;
	return rbp_marks_job(marker) && between_ns / 2 > RUNNER_NS ? RUNNER_NS : between_ns / 2;
}

/* The best guess at when the request in walker->requests.frame began, between the last event and this one. */
RBP_INLINE __u64 request_start(const struct rbp_walker *walker, const struct rbp_requests_thread *own,
			       enum request_event event, __u64 now)
{
	const struct rbp_marker *marker = frames_marker(walker, walker->requests.frame.marker);
	__u32 kind = marker->kind;

	/* While the probe is in, a job that has yet to hit it has only just begun. */
	bool is_at_probe = rbp_marks_job(marker) && (event == EVENT_PROBE || (own->flags & RBP_REQUEST_PROBED));

	if (!own->last_ns || (event == EVENT_READ && kind == RBP_MARKS_RACK_AND_READ) ||
	    (is_at_probe && (kind == RBP_MARKS_ACTIVE_JOB || own->place == RBP_PLACE_INSIDE)))
		return now;
	return own->last_ns + time_outside(marker, now - own->last_ns);
}

/* Likewise for the end of one that no other follows. */
RBP_INLINE __u64 request_end(const struct rbp_walker *walker, const struct rbp_requests_thread *own, __u64 now)
{
	return now - time_outside(frames_marker(walker, own->frame.marker), now - own->last_ns);
}

/* Most runs between two waits are too short to be worth a look. They add up until they are. */
RBP_INLINE __u64 claim_gc(struct rbp_thread *thread, bool at_boundary, __u64 now)
{
	__u64 ran_ns = thread->requests.ran_ns, looked_ns = thread->requests.looked_ns;

	if (!at_boundary && ran_ns < LEAST_CLAIMING_RUN_NS)
		return 0;
	thread->requests.ran_ns = 0;
	thread->requests.looked_ns = now;
	return rbp_collector_claim(thread->target, ran_ns, looked_ns, now);
}

/* The current task is in no request, or has left the one that it was in. */
RBP_INLINE void move_on(const struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread,
			enum request_event event, __u64 now)
{
	struct rbp_requests_thread *own = &thread->requests;
	int sight = rbp_request_find(ref, now);
	bool ends = is_in_request(thread), begins = sight == RBP_THERE;
	__u64 gc_ns = ends || begins || event == EVENT_BLOCK ? claim_gc(thread, ends || begins, now) : 0;
	__u64 boundary = begins ? request_start(walker, own, event, now) : request_end(walker, own, now);
	bool is_next_ones_gc = begins && now - boundary >= gc_ns / 2;

	if (ends) {
		own->gc_ns += is_next_ones_gc ? 0 : gc_ns;
		/* One that sent no response, such as one that hijacked its socket. Its subject has only just died. */
		if (!(own->flags & RBP_REQUEST_RESPONDED))
			rbp_request_name(ref, true, now);
		if (own->call.socket)
			rbp_call_leave(boundary);
		rbp_request_end(boundary);
	}
	if (begins) {
		rbp_request_begin(ref, boundary);
		own->gc_ns = is_next_ones_gc ? gc_ns : 0;
		/* This event can be in the middle of a collection, which the counter shows only at its end. */
		own->ran_ns = now - boundary > own->gc_ns ? now - boundary - own->gc_ns : 0;
	} else if (sight == RBP_NOT_THERE) {
		own->place = RBP_PLACE_OUTSIDE;
	}
}

/*
 * A walk needs its request's name even if that is not counted; and the request before a run shows where the first
 * begins.
 */
RBP_INLINE bool is_worth_a_search(const struct rbp_requests_vm *vm, __u32 turn, enum request_event event)
{
	return vm->marker_count &&
	       (event == EVENT_WALK || is_counted(vm, turn) || is_counted(vm, turn + takes_turn(event)));
}

/* Brings the current task's request up to date. The walker has been readied for its process. */
RBP_STEP int rbp_request_event(rbp_walker_ref ref, enum request_event event, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);
	struct rbp_thread *thread = find_thread(current_task());

	if (!walker || !thread)
		return 0;
	struct rbp_requests_thread *own = &thread->requests;
	const struct rbp_requests_vm *vm = &walker->vm.requests;

	/* A tick can come between the reading of the clock and this. */
	now = now > own->last_ns ? now : own->last_ns;
	own->ran_ns += own->last_ns ? now - own->last_ns : 0;
	if (is_in_request(thread) && frames_marker(walker, own->frame.marker)->kind == RBP_MARKS_RACK_FIBER &&
	    rbp_request_find(ref, now) == RBP_THERE && walker->requests.frame.ec != own->frame.ec)
		own->frame = walker->requests.frame; /* only that one has its env */
	if (is_in_request(thread) && request_goes_on(walker, ref, own)) {
		if (event == EVENT_BLOCK || event == EVENT_RESPONSE)
			own->gc_ns += claim_gc(thread, false, now);
	} else if (is_in_request(thread) || is_worth_a_search(vm, own->turn, event)) {
		move_on(walker, ref, thread, event, now);
	} else {
		own->place = RBP_PLACE_UNSEEN;
	}
	own->turn += takes_turn(event);
	own->last_ns = now;
	return 0;
}

/*
 * For a program that runs in the thread's own code, where a tick or a switch can interrupt it. Returns false if the
 * event is of no interest. If not, call event_finish().
 */
RBP_INLINE bool event_start(struct rbp_thread *thread, rbp_walker_ref ref, enum request_event event, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker || thread->requests.is_busy || !walker_acquire(walker, thread, now))
		return false;
	if (!walker_begin(walker, thread) || !walker->vm.requests.marker_count) {
		walker_release(walker);
		return false;
	}
	thread->requests.is_busy = true;
	rbp_request_event(ref, event, now);
	return true;
}

RBP_INLINE void event_finish(struct rbp_thread *thread, rbp_walker_ref ref, __u64 now)
{
	struct rbp_walker *walker = walker_at(ref);

	thread->requests.is_busy = false;
	if (walker)
		walker_release(walker);
	count_time_since(now);
}
