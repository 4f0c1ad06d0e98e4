/* The inside of an account, for the files of this folder. */
#pragma once
#include "abi/shares.h"
#include "account/account.h"
#include "account/rows.h"

/*
 * Whom a row is about. A kernel thread can run several Ruby threads in turn, and a thread can change its name.
 * One that has no name yet is `provisional`, and takes the first that it gets. Once there are very many, new
 * threads of one name share a thread label, whose thread_id is 0.
 */
struct thread_label {
	struct {
		uint32_t thread_id, name, provisional;
	} key;
	uint32_t name;
	bool named;
	uint32_t kept_as; /* in the next period; 0 until it is known to be needed there */
};

/* No Ruby thread: the kernel thread itself. */
#define THREAD_LABEL_NATIVE 0
/* In an attribution whose thread label is shared. */
#define SHARED_TID UINT32_MAX

/* What a thread holds that others may wait for. */
struct holdings {
	uint64_t gvl, mutexes[RBP_MAX_HELD];
	uint64_t pools[RBP_MAX_HELD]; /* that it has a connection from */
	uint64_t thread; /* itself, which is what an autoload's waiters know */
	uint16_t suspended; /* as in struct rbp_view */
	bool vm_lock;
	bool awaits_pool; /* and so has a place in its queue */
};

/* An interval whose stack is known. */
struct open_offcpu {
	struct rbp_offcpu offcpu; /* start_ns is 0 when there is none */
	struct place place;
	struct holdings holds;
	uint64_t gvl, awaited;
	uint64_t leaf; /* as in its walk */
	enum rbp_lock_kind lock;
	uint64_t blamed_ns; /* its wait has been blamed up to here */
	uint64_t cut_ns; /* it has been charged up to here */
	bool polled;
};

struct thread {
	uint32_t tid; /* 0 for the stand-in that gets the time of parked M:N threads */
	struct rows rows;
	struct open_offcpu open;
	uint32_t thread_label; /* the last Ruby thread of its own */
	bool is_reused; /* as in struct rbp_observation */
	bool is_timer; /* the VM's timer thread */
	/* While that Ruby thread has a shared label and may yet get a name, its rows wait here. */
	bool is_unnamed;
	struct rows unnamed_rows;
	uint64_t recovered_ns[RBP_GROUPS]; /* of the kernel's lost_ns, what a poll made good */
	double thinned_steps; /* of its waits in a crowd; see blame.c */

	/* In a timeline, a GVL wait that may go on in the next interval. */
	struct row wait;
	int64_t wait_offset_ns; /* of the wall clock, when it was last heard of */

	/* In a collection the stack stands still, but its objects may be on the move. */
	uint32_t gc_stack, gc_count;
	uint64_t gc_leaf;

	struct rbp_thread totals; /* of this period */
	struct rbp_thread at_cut; /* the totals as of the last cut */
	uint64_t cut_ns; /* the time of that */
	uint64_t checkpoint_ns; /* of the last that had its totals */
	bool is_cut; /* it has its totals, and is yet to be scaled */
	uint64_t end_wall_ns;
};

/* How much of the time of the threads that were seen, among some like them, went to one name. */
struct name_share {
	uint32_t thread_label;
	double weight;
};

/* A time in which a thread held something, or a tick that stands for one. */
struct hold {
	uint64_t start_ns, end_ns;
	double weight; /* nanoseconds for a tick; else a factor on the overlap */
	struct holdings holds;
	struct place place;
	uint64_t noted_ns; /* the latest end_ns of this one and those before it */
};

/* The waiting that was blamed in about the last second, and the mean number of waiters in the second before. */
struct crowd {
	uint64_t since_ns;
	double waited_ns, before;
};

struct queued_row {
	struct row row;
	uint32_t tid;
};

/* A context with this flag is an index among the pending ones. */
#define CONTEXT_PENDING (1U << 31)

struct pending_context {
	uint64_t request; /* 0 in a place that is free */
	uint32_t context; /* what it stands for so far */
};

/* A row, as rbp_account_add_row() takes it. */
struct new_row {
	struct thread *thread;
	struct row_key key;
	double weight_ns;
	uint64_t count, end_ns;
	bool is_saved; /* a checkpoint has had it */
};

struct rbp_account {
	struct rbp_accounting *accounting;
	int pid;
	uint32_t family_size;
	uint64_t timeline_rows, span_entries; /* about its part of those in the accounting */
	uint64_t polled_ns;
	struct rbp_table threads; /* struct thread_entry */
	RBP_VEC(struct thread *) ended; /* and not yet scaled */
	struct rbp_table pools; /* this and the next two: see ended.c */
	uint64_t brief_threads, kept_threads;
	bool main_is_elsewhere; /* than on the process's first thread */
	uint64_t timer_pointer;
	struct rbp_table thread_labels, bindings, contexts, roots;
	struct rbp_table next_thread_labels, next_contexts, next_roots; /* what is kept for the next period */
	RBP_VEC(struct pending_context) pending;
	RBP_VEC(struct new_row) deferred; /* rows with a pending context */
	rbp_charge_listener *listener;
	void *listener_context;
	uint32_t mn_threads;
	RBP_VEC(struct hold) history; /* as noted */
	RBP_VEC(struct thread *) holders; /* whose open interval holds something */
	struct crowd crowd;
	struct rbp_table suspended; /* struct rbp_suspended_hold */
	struct rbp_table connection_pools; /* see pools.h */

	struct rbp_gc first_gc, last_gc;
	uint32_t last_collection; /* the count at the latest one that was seen to start */
	uint64_t seen_minor, seen_major;
	double gc_tick_ns, seen_tick_ns, lost_tick_ns;
	uint64_t gc_ticks;

	struct rbp_account_summary summary;
	struct rbp_account *unsaved; /* see checkpoints.c */
	RBP_VEC(struct queued_row) queued; /* for that account */
};

struct thread_entry {
	uint32_t tid;
	struct thread *thread;
};

static inline bool may_take(const struct rbp_account *account, uint64_t limit, uint64_t used, uint64_t held)
{
	return rbp_share_allows(limit, used, held, account->family_size);
}

static inline bool has_timeline_room(const struct rbp_account *account)
{
	const struct rbp_accounting *accounting = account->accounting;

	return accounting->timeline &&
	       may_take(account, RBP_MAX_TIMELINE_ROWS, accounting->timeline_rows, account->timeline_rows);
}

/* Where Ruby's counters of minor and major collections failed their check, each is taken for major to be safe. */
static inline bool rbp_account_knows_gc_kinds(const struct rbp_account *account)
{
	return account->last_gc.info != RBP_GC_MAJOR_NO_REASON;
}

/* One walked interval stands for this many. */
static inline double open_offcpu_weight(const struct open_offcpu *open)
{
	return open->polled ? 1 : open->offcpu.scale;
}
