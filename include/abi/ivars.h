/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * How the walker finds an instance variable. To work that out from the VM's tables takes too many reads for BPF, but
 * the answer is the same for all objects of one shape or, before Ruby 3.2, of one class. So user space works it out
 * once (user/ruby/objects/ivars.c), and leaves it in a cache that the walker reads. A walk that misses the cache says
 * so.
 */
#pragma once
#include "abi/types.h"
#include "all_features/abi/ivars.h"

/* Those that can be read. A feature lists its own in its abi/ivars.h, as RBP_IVARS_OF_name(F). */
#define RBP_IVARS_OF(feature, F) RBP_IVARS_OF_##feature(F)
#define RBP_IVARS(F) RBP_FEATURES_WITH_ABI_IVARS(RBP_IVARS_OF, F)

enum rbp_ivar {
#define RBP_IVAR_ENUMERATOR(name, text) RBP_IVAR_##name,
	RBP_IVARS(RBP_IVAR_ENUMERATOR)
#undef RBP_IVAR_ENUMERATOR
	RBP_IVAR_COUNT
};

/* Each word of the cache is a tag and, below it, a place: 0 for nowhere, an index plus one, or a flag and a number. */
#define RBP_IVAR_CACHE_WORDS 16384
#define RBP_PLACE_MASK ((1U << 28) - 1)
#define RBP_PLACE_IN_TABLE (1U << 27) /* from 3.2: in the object's own table, under this ID if it is not 0 */
#define RBP_PLACE_NOT_YET RBP_PLACE_IN_TABLE /* before: not among this many that the class has so far */
#define RBP_PLACE_UNKNOWN (~0U)

RBP_INLINE __u64 rbp_salted_hash(__u64 salt, __u64 subject)
{
	__u64 hash = (subject * 0x9e3779b97f4a7c15ULL ^ salt) * 0xff51afd7ed558ccdULL;

	return hash ^ hash >> 32;
}

/* Each entry may be in two words. Those of one shape are side by side, to share a cache line. */
RBP_INLINE __u32 rbp_ivar_cache_index(__u64 hash, __u32 ivar, bool second)
{
	return ((second ? hash >> 14 : hash) + ivar) & (RBP_IVAR_CACHE_WORDS - 1);
}

RBP_INLINE __u64 rbp_ivar_cache_tag(__u64 hash, __u32 ivar)
{
	return ((hash + ((__u64)ivar << 29)) | 1ULL << 28) & ~(__u64)RBP_PLACE_MASK;
}
