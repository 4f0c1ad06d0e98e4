/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * How processes share a bounded table. Up to its limit it is anyone's. Past that lies a reserve, a quarter as large,
 * and each doubling of what a taker has closes an equal part of the reserve to it. So whatever came first, there is
 * room for one that has less, and nothing is ever taken back.
 */
#pragma once
#include "abi/records.h"

/* The size of a table with this limit. */
#define RBP_WITH_RESERVE(limit) ((limit) + (limit) / 4)

/* The logarithm to base two, rounded down. Branches would have the verifier try every pair of results. */
RBP_INLINE __u64 rbp_doublings(__u64 count)
{
	__u64 bits = count >> 1;

#pragma GCC unroll 6
	for (int shift = 1; shift < 64; shift *= 2)
		bits |= bits >> shift;
	return __builtin_popcountll(bits);
}

/*
 * May a process that has `held` of the `used` places take another? It answers for its `family`, the number of processes
 * that are forks of one program, as if each of them had as many.
 */
RBP_INLINE bool rbp_share_allows(__u64 limit, __u64 used, __u64 held, __u64 family)
{
	if (used < limit)
		return true;
	__u64 steps = rbp_doublings(limit), closed = rbp_doublings((held + 1) * (family ? family : 1));

	return closed < steps && used < limit + limit / 4 * (steps - closed) / steps;
}

RBP_INLINE __u32 rbp_share_place(__u64 key)
{
	return (key * 0x9e3779b97f4a7c15ULL >> 40) & (RBP_SHARE_PLACES - 1);
}

/* A process counts for its family while its first thread is there. */
RBP_INLINE void rbp_shares_count(struct rbp_shares *shares, __u64 target, __u32 tid, __u32 family, int change)
{
	__sync_fetch_and_add(&shares->threads, change);
	__sync_fetch_and_add(&shares->threads_of[rbp_share_place(target)], change);
	if (tid == rbp_target_pid(target))
		__sync_fetch_and_add(&shares->processes_of[rbp_share_place(family)], change);
}

/* The threads of one process that found no room. */
struct rbp_left_out {
	__u64 target;
	__u32 threads, ended; /* so far; a fork counts in both */
	__u32 highest_tid; /* of those */
	__u32 reserved;
};
