/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a thread is working for, as the walker captures it: an action or job on its stack, and a tracer's span. */
#pragma once
#include "cruby/layout.h"

#define RBP_MARKS 8
#define RBP_ACTION_BYTES 64
#define RBP_TEXT_BYTES 128
#define RBP_DATADOG_KEYS 4

enum {
	RBP_MARK_ACTION = 1 << 0, /* `self` is a controller or its class, and the first argument names the action */
	RBP_MARK_ARGUMENT = 1 << 1, /* the first argument is a job; else `self` is */
	RBP_MARK_TENTATIVE = 1 << 2, /* user space may prefer the next marked frame */
	RBP_MARK_JOB_CLASS = 1 << 3, /* `self` is the class of a job that the next marked frame runs */
};

/* A method of a framework whose frames say which endpoint runs. User space fills it in when it first names one. */
struct rbp_mark {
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
	__u64 generic_ivars; /* before 4.0, the st_table with the ivars of Fibers and the like */
};

RBP_INLINE bool rbp_has_tracer(const struct rbp_tracers *tracers)
{
	return tracers->datadog_keys[0] | tracers->otel_key | tracers->otel_in_fiber;
}

enum {
	RBP_CAPTURE_OTEL = 1 << 0, /* `root_kind` is a Symbol; else it is the bytes of a String */
	RBP_CAPTURE_UNLEARNED = 1 << 1, /* something is missing for want of a fact, so user space is woken */
	RBP_CAPTURE_SPAN_UNLEARNED = 1 << 2, /* it is the span */
	RBP_CAPTURE_JOB_UNLEARNED = 1 << 3, /* it is the arguments of `job` */
	RBP_CAPTURE_MAIL = 1 << 4, /* the job's arguments named a mailer and an action, now in `mailer` and `action` */
	RBP_CAPTURE_NO_MAIL = 1 << 5, /* the job has other arguments */
};

/* What it takes to work out where an object keeps its instance variables, after it is gone. */
struct rbp_captured_object {
	__u64 flags, class, table;
};

struct rbp_capture_context {
	__u8 marks[2]; /* of the two outermost marked frames: an index plus one, or 0 */
	__u8 action_length, mailer_length, resource_length; /* one more than fits, for a text that was cut */
	__u8 flags, reserved[2];
	__u64 classes[2]; /* of those frames' controller or job */
	__u64 action_id; /* if the action is a static Symbol */
	__u64 span_id, root_span_id, trace_id[2]; /* the rest of the span is stale if span_id is 0 */
	__u64 root_kind;
	__u64 action[RBP_ACTION_BYTES / 8], resource[RBP_TEXT_BYTES / 8];
	union {
		__u64 mailer[RBP_ACTION_BYTES / 8];
		struct rbp_captured_object job;
	};
};

/* The instance variables that lead to a span, or to the arguments of a job. */
#define RBP_IVARS(F) \
	F(ACTIVE_TRACE, "@active_trace") \
	F(ACTIVE_SPAN, "@active_span") \
	F(ROOT_SPAN, "@root_span") \
	F(ID, "@id") \
	F(RESOURCE, "@resource") \
	F(TYPE, "@type") \
	F(OTEL_VALUES, "@otel_values") \
	F(PARENT_SPAN_ID, "@parent_span_id") \
	F(DATADOG_TRACE, "@datadog_trace") \
	F(OTEL_CONTEXT, "@opentelemetry_context") \
	F(ENTRIES, "@entries") \
	F(CONTEXT, "@context") \
	F(KIND, "@kind") \
	F(NAME, "@name") \
	F(SPAN_ID, "@span_id") \
	F(TRACE_ID, "@trace_id") \
	F(REMOTE, "@remote") \
	F(ARGUMENTS, "@arguments") \
	F(SERIALIZED_ARGUMENTS, "@serialized_arguments")

enum rbp_ivar {
#define RBP_IVAR_ENUMERATOR(name, text) RBP_IVAR_##name,
	RBP_IVARS(RBP_IVAR_ENUMERATOR)
#undef RBP_IVAR_ENUMERATOR
	RBP_IVAR_COUNT
};

/*
 * A fact says where objects of one shape, or before 3.2 of one class, keep one of those. User space works it out and
 * leaves it in a table of words. Below a tag it is 0 for nowhere, an index plus one, or a flag and a number.
 */
#define RBP_FACTS 16384
#define RBP_FACT_MASK ((1U << 28) - 1)
#define RBP_FACT_IN_TABLE (1U << 27) /* from 3.2: in the object's own table, under this ID if it is not 0 */
#define RBP_FACT_NOT_YET RBP_FACT_IN_TABLE /* before: not among this many that the class has so far */
#define RBP_FACT_UNKNOWN (~0U)

RBP_INLINE __u64 rbp_fact_hash(__u64 salt, __u64 subject)
{
	__u64 hash = (subject * 0x9e3779b97f4a7c15ULL ^ salt) * 0xff51afd7ed558ccdULL;

	return hash ^ hash >> 32;
}

/* Each fact has two places. Those of one shape are side by side, to share a cache line. */
RBP_INLINE __u32 rbp_fact_place(__u64 hash, __u32 ivar, bool second)
{
	return ((second ? hash >> 14 : hash) + ivar) & (RBP_FACTS - 1);
}

RBP_INLINE __u64 rbp_fact_tag(__u64 hash, __u32 ivar)
{
	return ((hash + ((__u64)ivar << 29)) | 1ULL << 28) & ~(__u64)RBP_FACT_MASK;
}
