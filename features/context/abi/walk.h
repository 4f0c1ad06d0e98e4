/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a thread is working for, as the walker captures it: an action or job on its stack, and a tracer's span. */
#pragma once
#include "abi/types.h"

#define RBP_ENTRY_POINTS 8
#define RBP_ACTION_BYTES 64
#define RBP_RESOURCE_BYTES 128
#define RBP_DATADOG_KEYS 4

enum {
	RBP_ENTRY_ACTION = 1 << 0, /* `self` is a controller or its class, and the first argument names the action */
	RBP_ENTRY_ARGUMENT = 1 << 1, /* the first argument is a job; else `self` is */
	RBP_ENTRY_TENTATIVE = 1 << 2, /* user space may prefer the next entry point */
	RBP_ENTRY_JOB_CLASS = 1 << 3, /* `self` is the class of a job that the next entry point runs */
};

/* An entry point is a method through which a framework runs an action or a job. User space fills it in when it first
 * names one. */
struct rbp_entry_point {
	__u64 iseq;
	__u32 argument; /* how many bytes below the environment pointer its first argument is */
	__u32 flags;
	__u64 mail_jobs; /* rbp_mail_job_bit() of each class of mail job seen so far */
};

/* The walker reads the arguments of a job only if its class has this bit. Other classes may share it. */
RBP_INLINE __u64 rbp_mail_job_bit(__u64 class)
{
	return 1ULL << (class * 0x9e3779b97f4a7c15ULL >> 58);
}

/* Where a process keeps its spans. User space fills it in as it finds them; all zero, nothing is read. */
struct rbp_tracers {
	__u32 datadog_keys[RBP_DATADOG_KEYS], otel_key; /* IDs of fiber-local variables */
	__u32 otel_in_fiber;
};

/* Its part of struct rbp_vm. */
struct rbp_context_vm {
	struct rbp_entry_point entry_points[RBP_ENTRY_POINTS];
	struct rbp_tracers tracers;
};

RBP_INLINE bool rbp_has_tracer(const struct rbp_tracers *tracers)
{
	return tracers->datadog_keys[0] | tracers->otel_key | tracers->otel_in_fiber;
}

enum {
	RBP_CONTEXT_OTEL = 1 << 0, /* `root_kind` is a Symbol; else it is the bytes of a String */
	RBP_CONTEXT_SPAN_UNLEARNED = 1 << 1, /* the span is missing, because the cache of ivars lacked an entry */
	RBP_CONTEXT_JOB_UNLEARNED = 1 << 2, /* likewise the arguments of `job` */
	RBP_CONTEXT_MAIL = 1 << 3, /* the job's arguments named a mailer and an action, now in `mailer` and `action` */
	RBP_CONTEXT_NO_MAIL = 1 << 4, /* the job has other arguments */
};

/* What it takes to work out where an object keeps its instance variables, after it is gone. */
struct rbp_captured_object {
	__u64 flags, class, table;
};

/* Its part of each struct rbp_walk_record. */
struct rbp_context_walk {
	__u8 entry_points[2]; /* of the two outermost entry points: an index plus one, or 0 */
	__u8 action_length, mailer_length, resource_length; /* one more than fits, for a text that was cut */
	__u8 flags, reserved[2];
	__u64 classes[2]; /* of those frames' controller or job */
	__u64 action_id; /* if the action is a static Symbol */
	__u64 span_id, root_span_id, trace_id[2]; /* the rest of the span is stale if span_id is 0 */
	__u64 root_kind;
	__u64 action[RBP_ACTION_BYTES / 8], resource[RBP_RESOURCE_BYTES / 8];
	union {
		__u64 mailer[RBP_ACTION_BYTES / 8];
		struct rbp_captured_object job;
	};
};

struct rbp_entry_frame {
	__u64 self, ep;
	__u32 entry_point, is_leaf;
};

/* What the last look at OpenTelemetry's contexts found. They and their ids never change, so it holds for an epoch. */
struct rbp_known_span {
	__u64 salt, context;
	__u64 span, id, trace_id[2], trace_string;
};

struct rbp_known_root {
	__u64 fingerprint; /* of the epoch, the trace's id, and the contexts up to the root's */
	__u64 contexts, span, id;
};

#define RBP_CONTEXTS 16 /* of OpenTelemetry's, up to the local root */

/* Its part of struct rbp_walker. */
struct rbp_context_scratch {
	struct rbp_entry_frame frames[2]; /* the outermost first */
	__u64 span_key, span_key_salt;
	__u64 contexts[RBP_CONTEXTS];
	struct rbp_known_span top;
	struct rbp_known_root root;
};
