/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How a request is told on a stack, and what is captured of it to name it by. */
#pragma once
#include "abi/kinds.h"
#include "features/requests/abi/calls.h"

#define RBP_MARKERS 8

/* What one activation of a marked method is. */
enum rbp_marker_kind {
	RBP_MARKS_RACK, /* a request, whose subject is its Rack env */
	RBP_MARKS_RACK_FIBER, /* a request that runs in a fiber of its own, under another marker */
	RBP_MARKS_RACK_AND_READ, /* as the first, where the method begins by reading the request */
	RBP_MARKS_SIDEKIQ, /* a job, whose subject is its Hash */
	RBP_MARKS_ACTIVE_JOB, /* the same, where the method begins by looking up the job's class */
	RBP_MARKS_CALL, /* of an --endpoint-frame */
};

/*
 * A marker is a method that runs once for each request. It is known by its body and its instructions, which compaction
 * never moves.
 */
struct rbp_marker {
	__u64 body, code; /* of its iseq */
	__u32 code_bytes;
	/*
	 * Two of its locals, in bytes below the environment pointer; 0 for a call. The first differs between two
	 * requests.
	 */
	__u16 identity, subject;
	__u32 kind;
	__u32 method; /* for user space */
};

RBP_INLINE bool rbp_marks_rack(const struct rbp_marker *marker)
{
	return marker->kind <= RBP_MARKS_RACK_AND_READ;
}

RBP_INLINE bool rbp_marks_job(const struct rbp_marker *marker)
{
	return marker->kind == RBP_MARKS_SIDEKIQ || marker->kind == RBP_MARKS_ACTIVE_JOB;
}

/* The keys that are looked for in a Hash, as Strings or as Symbols. The first three each mean that a route matched. */
#define RBP_HASH_KEYS(F) \
	F(CONTROLLER_INSTANCE, "action_controller.instance") \
	F(SINATRA_ROUTE, "sinatra.route") \
	F(GRAPE_ARGUMENTS, "grape.routing_args") \
	F(PATH_PARAMETERS, "action_dispatch.request.path_parameters") \
	F(REQUEST_METHOD, "REQUEST_METHOD") \
	F(SCRIPT_NAME, "SCRIPT_NAME") \
	F(PATH_INFO, "PATH_INFO") \
	F(ORIGINAL_METHOD, "action_dispatch.original_request_method") \
	F(ORIGINAL_PATH, "action_dispatch.original_path") \
	F(CONTROLLER, "controller") \
	F(ACTION, "action") \
	F(ROUTE_INFO, "route_info") \
	F(CLASS, "class") \
	F(WRAPPED, "wrapped") \
	F(ARGS, "args") \
	F(JOB_CLASS, "job_class") \
	F(ARGUMENTS, "arguments") \
	F(ENQUEUED_AT, "enqueued_at") \
	F(SCHEDULED_AT, "scheduled_at")

enum rbp_hash_key {
#define RBP_HASH_KEY_ENUMERATOR(name, text) RBP_HASH_KEY_##name,
	RBP_HASH_KEYS(RBP_HASH_KEY_ENUMERATOR)
#undef RBP_HASH_KEY_ENUMERATOR
	RBP_OTHER_KEY
};

#define RBP_HASH_KEY_WORDS 5 /* hold the longest */

#define RBP_LEFT_GAINS 4

/* The kernel's own notes of GC.total_time. bpf/collector.h has the method. */
struct rbp_gc_gains {
	__u64 seen_ns; /* one more than its last reading, so that 0 can say that there has been none */
	__u64 left_count; /* ever */
	struct rbp_gc_gain {
		__u64 ns, found_ns;
	} left[RBP_LEFT_GAINS]; /* a ring of those that their finders could not claim */
};

/* Its part of struct rbp_vm. */
struct rbp_requests_vm {
	__u32 marker_count;
	__u32 scale; /* if over 1, only one run of requests in so many is counted */
	struct rbp_marker markers[RBP_MARKERS];
	__u64 keys[RBP_OTHER_KEY]; /* rbp_key_hash() of each */
	__u64 symbol_ids, nil; /* where the VM has its Array of the names of IDs; Qnil */
	struct rbp_gc_gains gc;
	struct rbp_calls_vm calls;
};

/* What the texts of a name are. */
enum rbp_name_source {
	RBP_NO_NAME,
	RBP_NAME_BY_PATH, /* the method, SCRIPT_NAME and PATH_INFO */
	RBP_NAME_BY_SINATRA, /* the route, SCRIPT_NAME and PATH_INFO */
	RBP_NAME_BY_GRAPE, /* as for a path; `object` is the route */
	RBP_NAME_BY_RAILS, /* the controller and the action of the route; `object` is the controller's class */
	RBP_NAME_BY_JOB, /* its class, a mail's mailer and action, enqueued_at and scheduled_at */
	RBP_NAME_SOURCES,
};

#define RBP_NAME_TEXTS 5
#define RBP_NAME_TEXT_BYTES 128

/* What was read of a request's subject. */
struct rbp_request_name {
	__u64 object;
	__u64 enqueued_at; /* the VALUE that a job of Sidekiq's has for that; else 0 */
	__u16 bytes; /* of `texts` that are in use */
	__u8 source;
	__u8 lengths[RBP_NAME_TEXTS]; /* one more than fits, for a text that was cut */
	char texts[RBP_NAME_TEXTS * RBP_NAME_TEXT_BYTES]; /* one after another */
};

/* How much of `texts` one of this length takes. */
RBP_INLINE __u64 rbp_name_text_room(__u64 length)
{
	return length < RBP_NAME_TEXT_BYTES ? (length + 7) & ~7ULL : RBP_NAME_TEXT_BYTES;
}

/* It ends with the texts that are in use. */
struct rbp_name_record {
	struct rbp_record header;
	__u64 start_ns; /* of its request */
	struct rbp_request_name name;
};

/* Its part of each struct rbp_walk_record. There is no start outside a request, or in a walk by user space. */
struct rbp_requests_walk {
	__u64 start_ns;
	__u64 running_ns; /* how much of the request so far was on a CPU */
	__u32 marker;
	__u8 has_left; /* it is over, but the walk interrupted the event that is about to say so */
	__u8 is_early; /* the walk interrupted an event that may be about to begin a request */
	__u16 awaits_call; /* it blocks for the last call that user space has been told of */
	__u64 site, peer; /* of the call that it is to tell of, and of the socket that the thread blocks on; or 0 */
};

/* Its part of struct rbp_walker. */
struct rbp_requests_scratch {
	struct rbp_request_frame frame; /* the last that was looked at */
	__u64 stack, stack_end, cfp, thread; /* of its fiber */
	__u64 values[32]; /* of the last Hash that was searched, by enum rbp_hash_key; 0 for a key that was not found */
	__u32 found; /* a bit for each of those */
	__u32 route; /* of the keys that mean a route, the one that was added last; or RBP_OTHER_KEY */
	struct rbp_name_record record;
	__u64 new_site; /* for the next walk to tell of */
	struct rbp_call_scratch call;
};
