/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The sites and peers that user space has been told of. One that is pushed out is told again.
 *
 * A site is a hash of addresses, and young code, such as that of an eval, soon leaves its addresses to other code. So a
 * site with any of that is told for one epoch only.
 */
#pragma once
#include "bpf/feature.h"
#include "features/requests/walker/clients.h"

#define TOLD_PLACES 65536
#define FOR_GOOD 0

static __u32 told[TOLD_PLACES];

RBP_INLINE __u64 told_hash(const struct rbp_walker *walker, __u64 id)
{
	return rbp_salted_hash(walker->record.header.target + ((__u64)walker->vm.requests.calls.salt << 48), id);
}

RBP_INLINE __u32 told_tag(__u64 hash, __u32 term)
{
	return ((hash >> 32) + 2 * term) | 1;
}

/* `term` is FOR_GOOD, or from this_epoch(). */
RBP_INLINE bool was_told(const struct rbp_walker *walker, __u64 id, __u32 term)
{
	__u64 hash = told_hash(walker, id);

	return told[hash & (TOLD_PLACES - 1)] == told_tag(hash, term);
}

RBP_INLINE void note_told(const struct rbp_walker *walker, __u64 id, __u32 term)
{
	__u64 hash = told_hash(walker, id);

	told[hash & (TOLD_PLACES - 1)] = told_tag(hash, term);
}

RBP_INLINE __u32 this_epoch(const struct rbp_walker *walker)
{
	return rbp_gc_epoch(&walker->record.gc) + 1;
}

RBP_INLINE bool site_was_told(const struct rbp_walker *walker, rbp_walker_ref ref, __u64 site)
{
	if (was_told(walker, site, FOR_GOOD))
		return true;
	rbp_look_at_gc(ref);
	return was_told(walker, site, this_epoch(walker));
}

/* For the site of the loaded fiber, after that. */
RBP_INLINE void note_site_told(const struct rbp_walker *walker, rbp_walker_ref ref, __u64 site)
{
	note_told(walker, site, rbp_clients_code_is_old(ref) ? FOR_GOOD : this_epoch(walker));
}
