/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel keeps of a thread's request while that runs. */
#pragma once
#include "abi/types.h"

#define RBP_REQUEST_WAITS 7 /* the states from RBP_RUNNABLE to RBP_STOPPED */

/* One activation of a marked method. */
struct rbp_request_frame {
	__u64 ec, slot; /* its fiber, and the address of its control frame */
	__u64 identity, subject; /* the values of the marker's two locals */
	__u32 marker; /* an index */
	__u32 reserved;
};

/* Where a thread was at its last event. */
enum rbp_request_place {
	RBP_PLACE_UNSEEN,
	RBP_PLACE_WOKEN, /* from a wait that it began unseen, so inside a request or outside */
	RBP_PLACE_OUTSIDE,
	RBP_PLACE_INSIDE,
};

/* Of one request. */
enum {
	RBP_REQUEST_UNTIMED = 1 << 0, /* its start was not seen */
	RBP_REQUEST_AFTER_WAKING = 1 << 1, /* it began at RBP_PLACE_WOKEN, unless it had begun before */
	RBP_REQUEST_RESPONDED = 1 << 2, /* it has sent on a socket that its process accepted */
	RBP_REQUEST_PROBED = 1 << 3,
	RBP_REQUEST_HAS_PATH = 1 << 4, /* user space has been sent a name that a route may yet replace */
	RBP_REQUEST_NAMED = 1 << 5, /* or its last one */
	RBP_REQUEST_CUT_OFF = 1 << 6, /* its process was killed, or ended while it ran on another thread */
	RBP_REQUEST_WILL_RESPOND = 1 << 7, /* it has yet to, and its thread's responses can be seen */
	RBP_REQUEST_AT_EXIT = 1 << 8, /* its thread made the process exit with success, before any event outside it */
};

/* What a thread did while its dependency worked. */
enum rbp_call_state {
	RBP_CALL_IO,
	RBP_CALL_RUNNABLE,
	RBP_CALL_GVL_WAIT,
	RBP_CALL_RUNNING,
	RBP_CALL_UNKNOWN, /* it was in a storm */
	RBP_CALL_STATES,
};

#define RBP_NESTED_LOGS 4

/* An activation of ActiveRecord's `log` that has been counted. */
struct rbp_counted_log {
	__u64 identity;
	__u64 slot, pc; /* of its frame */
};

/* A thread's latest call to a dependency. bpf/call_times.h has the method. */
struct rbp_call_thread {
	__u64 socket; /* 0 if there is none */
	__u64 site, peer, request_ns;
	__u64 identity; /* of the activation of its client; or 0 */
	struct rbp_counted_log logs[RBP_NESTED_LOGS];
	__u64 sent_ns; /* since when it awaits an answer; or 0 */
	__u64 waits_ns[RBP_CALL_RUNNING]; /* the thread's totals then */
	__u64 ns[RBP_CALL_STATES]; /* that user space has yet to hear of */
	__u64 blocked_ns; /* since when the thread is blocked on its socket; or 0 */
	__u64 preempted_ns; /* when the thread last left its CPU, unless it blocked */
	__u64 wait_peer; /* of the socket that the thread is blocked on, which may be another; or 0 */
	__u32 sends; /* ever, and hits of the probe */
	bool is_answered, has_woken; /* since its last send */
	bool is_lost; /* its record was, so its time must not go to the call before it */
	bool was_walked; /* the thread, for some call, which has shown its name */
};

RBP_INLINE bool rbp_call_is_awaited(const struct rbp_call_thread *call)
{
	return call->blocked_ns && !call->is_lost;
}

/* Its part of struct rbp_thread. */
struct rbp_requests_thread {
	__u64 last_ns; /* of its last event or switch. It has been on or off a CPU ever since */
	__u64 looked_ns, ran_ns; /* when it last looked at the collector's clock, and its time on a CPU since */
	__u64 home; /* the ec of the fiber that it runs between requests */
	__u8 place;
	bool is_busy; /* in a program that another can interrupt */
	bool has_served, has_responded; /* ever */
	__u32 turn; /* counts its responses and its hits of the probe */
	__u32 spare_hits; /* of the probe, which began no job */
	struct rbp_call_thread call;

	/* The rest is of its request, or of its last. */
	__u16 flags, weight;
	struct rbp_request_frame frame;
	__u64 start_ns; /* also tells it from the thread's others */
	__u64 arrival_ns; /* of its bytes at its socket; or 0 */
	__u64 off_ns, gc_ns; /* so far: off CPU, and in the collector */
	__u64 waits_ns[RBP_REQUEST_WAITS]; /* the thread's totals at its start */
};
