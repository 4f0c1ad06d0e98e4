/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which connection pool a thread asks for a connection, and which pools it has one from. A pool is its VALUE. */
#pragma once
#include "abi/types.h"

#define RBP_WATCHED_POOLS 4
#define RBP_POOLS_OF_THREAD 3
#define RBP_POOL_CONNECTIONS 128 /* whose owners are read */
#define RBP_POOL_METHODS 6
#define RBP_POOL_ASKING_METHODS 4 /* the first ones, which ask for a connection. The rest have one */

/* How to tell that a thread has one of a pool's connections. */
enum rbp_holder_test {
	RBP_HOLDER_IS_OWNER, /* it, or its fiber, is the @owner of one of the pool's @connections */
	RBP_HOLDER_HAS_LOCAL, /* its fiber has a local variable with the pool's key */
	RBP_HOLDER_IS_IN_METHOD, /* one of the pool's methods is on its stack */
};

struct rbp_watched_pool {
	__u64 pool; /* 0 in a free place */
	__u32 test;
	__u32 key; /* an ID */
};

/* Its part of struct rbp_vm. All zero until a thread has waited for a connection. */
struct rbp_pools_vm {
	__u64 methods[RBP_POOL_METHODS]; /* iseqs of methods whose `self` is a pool */
	struct rbp_watched_pool watched[RBP_WATCHED_POOLS];
	__u64 has_methods;
};

/* Its part of each struct rbp_walk_record. */
struct rbp_pools_walk {
	__u64 asked; /* of the innermost method that asks */
	__u64 held[RBP_POOLS_OF_THREAD]; /* of those that are watched */
	__u32 held_count;
	__u32 is_unlearned; /* one may be missing, because the cache of ivars lacked an entry */
};

/* Its part of struct rbp_walker. */
struct rbp_pools_scratch {
	__u64 asked;
	__u64 entered[RBP_POOLS_OF_THREAD]; /* of the outermost methods that have a connection */
	__u64 fiber; /* the Fiber in view, or 0 */
	__u64 connections[RBP_POOL_CONNECTIONS];
};
