/* What a snapshot found. */
#pragma once
#include "profile/profile.h"
#include "ruby/vm/ruby.h"

struct rbp_snapshot_thread {
	uint32_t number; /* from 1, in Ruby's order */
	uint32_t name, ractor_name, endpoint; /* strings; all but the first may be 0 */
	uint32_t ractor, stack;
	int tid; /* 0 if it has no kernel thread now */
	enum rbp_state state;
	bool complete; /* its stack is whole, up to the leaf */
	bool leaf_certain; /* or else it may be a call that has just returned: see half_built.h */
	bool holds_gvl;
	bool mn; /* an M:N thread */
	bool endless; /* its wait has no timeout */
	bool awaited; /* another waits for a Mutex that it holds */
	uint32_t deadlock; /* the number, from 1, of the cycle that it is in; or 0 */
	uint64_t address; /* of its rb_thread_t */
	enum rbp_lock_kind lock;
	uint64_t awaited_lock; /* see enum rbp_lock_kind; 0 unless it waits for one */
	struct rbp_snapshot_thread *blocker; /* the holder of that lock or of its GVL, or whom it joins; or NULL */
};

static inline bool rbp_snapshot_awaits_mutex(const struct rbp_snapshot_thread *thread)
{
	return thread->awaited_lock && thread->lock == RBP_LOCK_MUTEX;
}

/* Threads that differ only in their names. */
struct rbp_snapshot_group {
	struct rbp_snapshot_thread **threads;
	size_t count;
};

/* One for each Ractor. */
struct rbp_snapshot_gvl {
	uint32_t ractor, ractor_name;
	uint32_t holders, waiters; /* several holders: it changed hands while the threads were read */
	struct rbp_snapshot_thread *holder; /* NULL unless there is just one */
};

struct rbp_snapshot {
	struct rbp_process_status process;
	uint32_t version;
	uint64_t time_ns; /* since the Unix epoch */
	bool stopped;
	bool has_states; /* the GVL is where the layout says */
	bool consistent; /* no thread came or went, and no holder was missed or seen twice */
	struct rbp_profile *profile; /* only its strings and stacks */
	RBP_VEC(struct rbp_snapshot_thread) threads;
	struct rbp_table gvls; /* of struct rbp_snapshot_gvl */
	RBP_VEC(struct rbp_snapshot_thread *) deadlocks; /* a thread of each cycle; `blocker` leads round it */
	RBP_VEC(struct rbp_snapshot_thread *) sorted;
	RBP_VEC(struct rbp_snapshot_group) groups; /* the most telling first */
};
