/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel tells of each request. */
#pragma once
#include "abi/records.h"

enum {
	RBP_RECORD_REQUEST_NAME = RBP_FEATURE_RECORD(requests, 0), /* struct rbp_name_record */
	RBP_RECORD_REQUEST_WAIT = RBP_FEATURE_RECORD(requests, 1), /* struct rbp_wait_record */
	RBP_RECORD_REQUEST_END = RBP_FEATURE_RECORD(requests, 2), /* struct rbp_end_record */
	/* These two are only a header. */
	RBP_RECORD_SPARE_HITS = RBP_FEATURE_RECORD(requests, 3), /* RBP_SPARE_HITS of the probe began no job */
	RBP_RECORD_MN_REQUEST = RBP_FEATURE_RECORD(requests, 4), /* one runs on an M:N thread, and cannot be followed */
	RBP_RECORD_CALL = RBP_FEATURE_RECORD(requests, 5), /* struct rbp_call_record */
	RBP_RECORD_CALL_TIME = RBP_FEATURE_RECORD(requests, 6), /* struct rbp_call_time_record */
	RBP_RECORD_PEER = RBP_FEATURE_RECORD(requests, 7), /* struct rbp_peer_record */
	RBP_RECORD_CALL_SITE = RBP_FEATURE_WALK(requests, 0), /* the stack of a call */
};

#define RBP_SPARE_HITS 1024

/* The core reports the end of a wait that was walked. In a request, any other that is this long gets a record too. */
#define RBP_NOTABLE_WAIT_NS 2000000

struct rbp_wait_record {
	struct rbp_offcpu_record wait;
	struct rbp_requests_walk request;
};

struct rbp_end_record {
	struct rbp_record header;
	__u64 start_ns, arrival_ns;
	__u64 off_ns, gc_ns, waits_ns[RBP_REQUEST_WAITS];
	__u16 flags, weight; /* it stands for this many */
	__u32 marker;
};

/* `words` is a key's text, padded with zeros. The salt keeps a client from making up a header with a key's hash. */
RBP_INLINE __u64 rbp_key_hash(const struct rbp_vm *vm, const __u64 words[RBP_HASH_KEY_WORDS])
{
	__u64 hash = vm->address;

	for (int i = 0; i < RBP_HASH_KEY_WORDS; i++)
		hash = rbp_salted_hash(hash, words[i]);
	return hash;
}

_Static_assert(RBP_REQUEST_WAITS == RBP_STOPPED - RBP_RUNNABLE + 1, "the waits are states in a row");
