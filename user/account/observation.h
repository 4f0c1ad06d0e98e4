/* One sample of one thread, with its frames named: what the engine makes of a walk, and what an account takes in. */
#pragma once
#include "abi/records.h"
#include "base/util.h"

struct rbp_tagged_frame;

/* What a thread was working for. Names are strings of the profile; anything may be 0. */
struct rbp_context {
	uint64_t span_id, root_span_id, trace_id[2]; /* the high half first */
	uint32_t endpoint; /* from the stack */
	uint32_t resource; /* of the root span, which takes the endpoint's place unless that is final */
	uint32_t dependency, peer; /* of the socket that it waits on */
	bool endpoint_is_action; /* of a controller */
	bool endpoint_is_final; /* the user chose its frame */
	/* If not 0, the start of a request whose name is to replace `endpoint`: see rbp_account_name_request(). */
	uint64_t pending;
};

/* What a profile says of a connection pool. It can be the key of a table, so it is filled up with zeros. */
struct rbp_pool_name {
	char text[92];
	uint32_t size; /* 0: not known */
};

/* A thread's use of connection pools, each of which is known by its address. */
struct rbp_pool_use {
	struct rbp_pool_name name; /* of the one that it waits for; else empty */
	uint64_t awaited; /* that one; 0 if it is not known which */
	uint64_t held[RBP_MAX_HELD]; /* it has a connection from these */
};

struct rbp_observation {
	const struct rbp_walk_record *record; /* an account does not look at its frames */
	uint32_t stack;
	const struct rbp_tagged_frame *tagged; /* for features, while they observe: see tag() in engine/feature.h */
	size_t tagged_count;
	bool whole; /* no frame of it is unknown */
	uint32_t name; /* a string of the profile; 0 if it could not be read */
	bool named; /* that is its Thread#name, not a stand-in */
	bool is_main;
	bool is_reused; /* its kernel thread can run another Ruby thread afterwards, as up to Ruby 3.2 */
	enum rbp_state state; /* off CPU */
	struct rbp_context context;
	struct rbp_pool_use pools;
	bool incomplete; /* its context was captured before it was known where to look: another walk would have it */
	const uint32_t *below_leaf; /* locations that a feature adds under the Ruby leaf, outermost first */
	size_t below_leaf_count;
};

/*
 * The flag that says "collecting" is one for the whole process. The thread that does the work is the one that has the
 * GVL and, among Ractors, the VM lock.
 */
static inline bool rbp_walk_is_collecting(const struct rbp_walk_record *record)
{
	return record->header.kind == RBP_RECORD_GC ||
	       ((record->gc.flags & RBP_GC_ACTIVE) && record->view.thread &&
		!(record->view.flags & RBP_VIEW_VM_LOCK_TAKEN) &&
		((record->view.flags & RBP_VIEW_HOLDS_GVL) || !record->view.gvl));
}
