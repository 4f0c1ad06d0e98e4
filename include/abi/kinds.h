/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The header that every record in the ring buffer begins with, and the kinds of record. */
#pragma once
#include "abi/types.h"
#include "all_features/names.h"

/* Each feature's place in features/list. */
enum rbp_feature_id {
#define RBP_FEATURE_ENUMERATOR(name) RBP_FEATURE_##name,
	RBP_FEATURES(RBP_FEATURE_ENUMERATOR)
#undef RBP_FEATURE_ENUMERATOR
	RBP_FEATURE_COUNT
};

/* A kind has a number, this flag if the record is a struct rbp_walk_record, and above that the feature that owns it. */
#define RBP_RECORD_IS_WALK 0x80
#define RBP_RECORD_OWNER_SHIFT 8

/* The core's kinds. */
enum rbp_record_kind {
	RBP_RECORD_OFFCPU_END, /* struct rbp_offcpu_record */
	RBP_RECORD_THREAD_END, /* struct rbp_thread_record */
	RBP_RECORD_TARGET, /* struct rbp_target_record: a fork or an exec */
	RBP_RECORD_CODE, /* only a header: a target that is not known to be Ruby has mapped code */
	RBP_RECORD_CHANGE, /* struct rbp_change_record */
	/* Of processes that are not followed. The header is that of the first thread, whose id is the PID. */
	RBP_RECORD_UNFOLLOWED_CHANGE, /* only a header: it has mapped code, or what it would be selected by has changed
				       */
	RBP_RECORD_UNFOLLOWED_FORK, /* struct rbp_fork_record */

	RBP_RECORD_TICK = RBP_RECORD_IS_WALK, /* the thread is on CPU */
	RBP_RECORD_OFFCPU_START, /* it leaves the CPU */
	RBP_RECORD_GC, /* it starts a collection */
};

/* A feature numbers its own kinds from 0. Such a record goes to that feature alone. */
#define RBP_FEATURE_RECORD(name, number) ((RBP_FEATURE_##name + 1) << RBP_RECORD_OWNER_SHIFT | (number))
#define RBP_FEATURE_WALK(name, number) (RBP_FEATURE_RECORD(name, number) | RBP_RECORD_IS_WALK)

struct rbp_record {
	__u32 kind;
	__u32 tid; /* as rbperf's PID namespace sees it */
	__u64 target;
	__u64 time_ns;
};

RBP_INLINE bool rbp_record_is_walk(const struct rbp_record *record)
{
	return record->kind & RBP_RECORD_IS_WALK;
}

RBP_INLINE bool rbp_record_is_cores(const struct rbp_record *record)
{
	return !(record->kind >> RBP_RECORD_OWNER_SHIFT);
}

/* For one that is not the core's: an enum rbp_feature_id. */
RBP_INLINE int rbp_record_feature(const struct rbp_record *record)
{
	return (int)(record->kind >> RBP_RECORD_OWNER_SHIFT) - 1;
}
