/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A Bloom filter of the frames that user space can name, and would still name rightly. The walker need read nothing
 * more for such a frame. Its entries are salted with the target and the collector's epoch, so they expire by themselves
 * when an address may have been reused.
 */
#pragma once
#include "abi/vm.h"

#define RBP_KNOWN_WORDS 32768

RBP_INLINE __u64 rbp_known_salt(__u64 target, const struct rbp_gc *gc, bool old)
{
	return (target + ((old ? 2ULL * rbp_gc_old_epoch(gc) : 2ULL * rbp_gc_epoch(gc) + 1) << 31)) *
	       0xd6e8feb86659fd93ULL;
}

RBP_INLINE __u64 rbp_known_hash(__u64 salt, __u64 iseq, __u64 method)
{
	return ((iseq * 0x9e3779b97f4a7c15ULL + method) ^ salt) * 0xff51afd7ed558ccdULL;
}

RBP_INLINE __u32 rbp_known_word(__u64 hash)
{
	return (hash >> 49) & (RBP_KNOWN_WORDS - 1);
}

RBP_INLINE __u64 rbp_known_bits(__u64 hash)
{
	return 1ULL << (hash >> 43 & 63) | 1ULL << (hash >> 37 & 63) | 1ULL << (hash >> 31 & 63);
}
