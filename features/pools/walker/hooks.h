/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The pools feature's part in each walk. A connection can change hands before user space looks. */
#pragma once
#include "walker/feature.h"

RBP_INLINE void pools_begin(struct rbp_walker *walker)
{
	__builtin_memset(&walker->pools, 0, __builtin_offsetof(struct rbp_pools_scratch, fiber));
}

/* The index of the pool's method with this iseq; or RBP_POOL_METHODS. */
RBP_INLINE __u32 pools_method_of(const struct rbp_walker *walker, __u64 iseq)
{
	for (int i = 0; walker->vm.pools.has_methods && i < RBP_POOL_METHODS; i++)
		if (walker->vm.pools.methods[i] == iseq)
			return i;
	return RBP_POOL_METHODS;
}

/* Frames come from the leaf. */
RBP_INLINE bool pools_method(struct rbp_walker *walker, const struct rbp_cfp *cfp, bool is_leaf)
{
	struct rbp_pools_scratch *found = &walker->pools;
	__u32 method = pools_method_of(walker, cfp->iseq);

	(void)is_leaf;
	if (method == RBP_POOL_METHODS)
		return false;
	if (method < RBP_POOL_ASKING_METHODS) {
		found->asked = found->asked ? found->asked : cfp->self;
	} else if (found->entered[0] != cfp->self) {
		for (int i = RBP_POOLS_OF_THREAD - 1; i; i--)
			found->entered[i] = found->entered[i - 1];
		found->entered[0] = cfp->self;
	}
	return true;
}

/* Does the thread in view own this one of walker->pools.connections? */
RBP_STEP int rbp_pools_owns(rbp_walker_ref ref, __u32 index)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	__u64 connection = walker->pools.connections[index & (RBP_POOL_CONNECTIONS - 1)];
	__u64 owner = rbp_value_ivar(ref, connection, RBP_IVAR_POOL_OWNER);

	return rbp_is_pointer(owner) && (owner == walker->thread.self || owner == walker->pools.fiber);
}

/* It reads every connection, so that in user space the cache of ivars learns of them all. */
RBP_INLINE bool pools_is_owner(struct rbp_walker *walker, rbp_walker_ref ref, __u64 pool)
{
	__u64 connections = rbp_value_ivar(ref, pool, RBP_IVAR_POOL_CONNECTIONS), first;
	int owns = 0;

	if (!value_load(walker, connections) || value_type(walker) != RBP_T_ARRAY)
		return false;
	__u64 count = rbp_array_elements(&walker->vm.layout, connections, &walker->values.slot, &first);

	RBP_OPAQUE(count);
	if (count > RBP_POOL_CONNECTIONS)
		count = RBP_POOL_CONNECTIONS;
	if (!walker_read(walker, walker->pools.connections, 8 * count, first))
		return false;
	walker->pools.fiber = walker_word(walker, walker->thread.fiber + walker->vm.layout.fiber_self);
	for (__u32 i = 0; i < RBP_POOL_CONNECTIONS && i < count; i++)
		owns |= rbp_pools_owns(ref, i);
	return owns;
}

RBP_INLINE bool pools_has_local(struct rbp_walker *walker, rbp_walker_ref ref, __u64 key)
{
	if (!key || !walker->thread.locals)
		return false;
	return walker->vm.layout.fiber_locals == RBP_LOCALS_IN_ID_TABLE
		       ? rbp_id_lookup(ref, walker->thread.locals, key)
		       : rbp_st_lookup(ref, walker->thread.locals, key);
}

RBP_INLINE bool pools_has_entered(const struct rbp_walker *walker, __u64 pool)
{
	for (int i = 0; i < RBP_POOLS_OF_THREAD; i++)
		if (walker->pools.entered[i] == pool)
			return true;
	return false;
}

/* Adds the watched pool at this index to the record, if the thread has a connection from it. */
RBP_STEP int rbp_pools_test(rbp_walker_ref ref, __u32 index)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return 0;
	const struct rbp_watched_pool *watched = &walker->vm.pools.watched[index & (RBP_WATCHED_POOLS - 1)];
	struct rbp_pools_walk *seen = &walker->record.pools;

	if (!watched->pool || watched->pool == seen->asked)
		return 0;
	bool holds = watched->test == RBP_HOLDER_IS_OWNER    ? pools_is_owner(walker, ref, watched->pool)
		     : watched->test == RBP_HOLDER_HAS_LOCAL ? pools_has_local(walker, ref, watched->key)
							     : pools_has_entered(walker, watched->pool);
	__u64 count = seen->held_count;

	RBP_OPAQUE(count);
	if (holds && count < RBP_POOLS_OF_THREAD) {
		seen->held[count] = watched->pool;
		seen->held_count++;
	}
	return 0;
}

/* Returns whether the thread begins to wait for a pool that is not watched, and that there is room for. */
RBP_STEP int rbp_pools_read(rbp_walker_ref ref)
{
	struct rbp_walker *walker = walker_at(ref);

	if (!walker)
		return false;
	struct rbp_walk_record *record = &walker->record;
	bool has_room = false, is_watched = false;

	record->pools.asked = walker->pools.asked;
	walker->values.object.value = 0;
	walker->values.missed = false;
	for (int i = 0; i < RBP_WATCHED_POOLS; i++) {
		rbp_pools_test(ref, i);
		has_room |= !walker->vm.pools.watched[i].pool;
		is_watched |= walker->vm.pools.watched[i].pool == record->pools.asked;
	}
	record->pools.is_unlearned = walker->values.missed;
	return record->pools.asked && has_room && !is_watched &&
	       (record->view.state == RBP_SLEEP || record->view.state == RBP_WAIT);
}

RBP_INLINE bool pools_finish(struct rbp_walker *walker, rbp_walker_ref ref)
{
	walker->record.pools = (struct rbp_pools_walk){ 0 };
	return walker->vm.pools.has_methods && walker->record.view.thread && rbp_pools_read(ref);
}

RBP_INLINE void pools_learn(struct rbp_walker *walker, rbp_walker_ref ref)
{
	pools_begin(walker);
	pools_finish(walker, ref);
}

static const struct rbp_walker_hooks pools_walker_hooks = {
	.begin = pools_begin,
	.method = pools_method,
	.finish = pools_finish,
	.learn = pools_learn,
};
