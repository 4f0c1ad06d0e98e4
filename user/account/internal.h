/* The inside of an account, for the files of this folder. */
#pragma once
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
/* In an origin whose thread label is shared. */
#define SHARED_ORIGIN_TID UINT32_MAX

/* What a thread holds that others may wait for. */
struct holdings {
	uint64_t gvl, mutexes[RBP_MAX_HELD];
	uint64_t thread; /* itself, which is what an autoload's waiters know */
	uint16_t suspended; /* as in struct rbp_view */
	bool vm_lock;
};

/* A span whose stack is known. */
struct open_offcpu {
	struct rbp_offcpu offcpu; /* start_ns is 0 when there is none */
	struct place place;
	struct holdings holds;
	uint64_t gvl, awaited;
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
	/* While that has a shared thread label and may yet get a name, its rows wait here. */
	bool is_unnamed;
	struct rows unnamed_rows;
	uint64_t recovered_ns[RBP_GROUPS]; /* of the kernel's lost_ns, what a sweep made good */
	double thinned_steps; /* of its waits in a crowd; see blame.c */

	/* In a timeline, a GVL wait that may go on in the next span. */
	struct row wait;
	int64_t wait_offset_ns; /* of the wall clock, when it was last heard of */

	/* In a collection the stack stands still, but its objects may be on the move. */
	uint32_t gc_stack, gc_count;
	uint64_t gc_leaf;

	struct rbp_thread totals; /* of this period */
	struct rbp_thread settled; /* as of the last cut */
	uint64_t cut_ns; /* the time of that */
	uint64_t checkpoint_ns; /* of the last that had its totals */
	bool is_cut; /* it has its totals, and is yet to be settled */
	uint64_t end_wall_ns;
};

/* How much of the time of the threads that were seen, among some like them, went to one name. */
struct name_share {
	uint32_t thread_label;
	double weight;
};

/* A stretch of time in which a thread held something, or a tick that stands for one. */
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

struct rbp_account {
	struct rbp_accounting *accounting;
	int pid;
	uint32_t family_size;
	uint64_t timeline_rows, span_entries; /* about its part of those in the books */
	uint64_t polled_ns;
	struct rbp_table threads; /* struct thread_entry */
	RBP_VEC(struct thread *) ended; /* and not yet settled */
	struct rbp_table pools; /* this and the next two: see ended.c */
	uint64_t brief_threads, kept_threads;
	bool main_is_elsewhere; /* than on the process's first thread */
	uint64_t timer_pointer;
	struct rbp_table thread_labels, bindings, contexts, roots;
	struct rbp_table next_thread_labels, next_contexts, next_roots; /* what is kept for the next period */
	uint32_t mn_threads;
	RBP_VEC(struct hold) history; /* as noted */
	RBP_VEC(struct thread *) holders; /* whose open span holds something */
	struct crowd crowd;
	struct rbp_table suspended; /* struct rbp_suspended_hold */

	struct rbp_gc first_gc, last_gc;
	uint32_t last_collection; /* the count at the latest one that was seen to start */
	uint64_t seen_minor, seen_major;
	double gc_tick_ns, seen_tick_ns, lost_tick_ns;
	uint64_t gc_ticks;

	struct rbp_account_summary summary;
	struct rbp_account *unsaved; /* this and the next: see checkpoints.c */
	RBP_VEC(struct queued_row) queued;
};

struct thread_entry {
	uint32_t tid;
	struct thread *thread;
};

/* account.c */
struct thread *rbp_account_thread(struct rbp_account *account, uint32_t tid);
struct place rbp_account_place(struct rbp_account *account, struct thread *thread,
			       const struct rbp_observation *observation, enum rbp_state state);
void rbp_account_add_row(struct rbp_account *account, struct thread *thread, struct row_key key, double weight_ns,
			 uint64_t count, uint64_t end_ns);
/* Gives the thread its totals for the period that ends at `end_ns`. `last`: it has no more. */
void rbp_account_close_totals(struct rbp_account *account, struct thread *thread, const struct rbp_thread *totals,
			      uint64_t end_ns, bool last);
/* For a thread that has no totals, such as the stand-in for parked ones. */
void rbp_account_end_by_rows(struct rbp_account *account, struct thread *thread);
void rbp_account_free_thread(struct thread *thread);

/* ended.c */
void rbp_ended_init(struct rbp_account *account);
/* Takes over the thread. */
void rbp_ended_add(struct rbp_account *account, struct thread *thread);
/* Writes them all to the profile, at the end of a period. */
void rbp_ended_flush(struct rbp_account *account);
void rbp_ended_clear(struct rbp_account *account);

/* periods.c */
/* Takes what earlier periods had out of the thread's totals. */
void rbp_periods_subtract(struct thread *thread);
/* Writes the threads that were cut or have ended, and starts the figures afresh. Thread labels and contexts stay. */
struct rbp_account_summary rbp_account_flush(struct rbp_account *account);

/* checkpoints.c */
/* A row of time off CPU is for the stretch from `start_ns` to `end_ns`. */
void rbp_unsaved_add(struct rbp_account *account, const struct thread *thread, struct row row, uint64_t start_ns,
		     uint64_t end_ns);
void rbp_unsaved_end_thread(struct rbp_account *account, const struct rbp_thread *totals, uint64_t end_ns);

/* personas.c */
void rbp_thread_labels_init(struct rbp_account *account);
uint32_t rbp_thread_label_of(struct rbp_account *account, struct thread *thread,
			     const struct rbp_observation *observation);
/* The thread label of all threads with this one's name; and that of the threads for whose names there is no room. */
uint32_t rbp_thread_label_shared(struct rbp_account *account, uint32_t thread_label);
uint32_t rbp_thread_label_others(struct rbp_account *account);
/* Moves the thread's unnamed rows among its others, as those of `thread label`. */
void rbp_thread_label_name_rows(struct rbp_account *account, struct thread *thread, uint32_t thread_label);
/* Its id in the next period, which begins with the turn-over. */
uint32_t rbp_thread_label_keep(struct rbp_account *account, uint32_t thread_label);
void rbp_thread_labels_turn_over(struct rbp_account *account);
void rbp_thread_labels_renew(struct rbp_account *account, struct rbp_copier *copier);

/* contexts.c */
void rbp_contexts_init(struct rbp_account *account);
uint32_t rbp_context_of(struct rbp_account *account, const struct rbp_context *seen);
bool rbp_context_has_root(const struct rbp_account *account, uint32_t context);
/* The same endpoint, with no ids among its labels. */
uint32_t rbp_context_without_span(struct rbp_account *account, uint32_t context);
/* "" for none. */
const char *rbp_context_endpoint(const struct rbp_account *account, uint32_t context);
void rbp_context_labels(const struct rbp_account *account, uint32_t context, struct rbp_profile *to,
			struct rbp_labels *labels);
/* As for thread labels. */
uint32_t rbp_context_keep(struct rbp_account *account, uint32_t context);
void rbp_contexts_turn_over(struct rbp_account *account);
void rbp_contexts_renew(struct rbp_account *account, struct rbp_copier *copier);

/* blame.c */
struct holdings rbp_blame_holdings(struct rbp_account *account, const struct rbp_walk_record *record);
bool rbp_blame_holds_any(const struct holdings *holds);
void rbp_blame_note(struct rbp_account *account, struct hold hold);
/* Charges the victim's wait, from `start_ns` to `end_ns` of its open span, to those who held what it waited for. */
void rbp_blame_wait(struct rbp_account *account, struct thread *victim, enum rbp_state state, uint64_t start_ns,
		    uint64_t end_ns);
void rbp_blame_forget(struct rbp_account *account, uint64_t now);

/* spans.c */
void rbp_offcpu_drop(struct rbp_account *account, struct thread *thread);
/* Charges the span that the thread's totals leave open, and adds it to them. Unless `last`, it stays open. */
void rbp_offcpu_finish(struct rbp_account *account, struct thread *thread, uint64_t end_ns, bool last);

/* settle.c */
/* `names` may be NULL. Else it has struct name_share, among which the time of no known Ruby thread is divided. */
void rbp_scale_thread(struct rbp_account *account, const struct thread *thread, const struct rbp_table *names);
void rbp_scale_collections(struct rbp_account *account);

/* emit.c */
/* Adds values to the profile's sample for this row of this thread, which may be NULL. */
void rbp_emit(struct rbp_account *account, const struct thread *thread, const struct row *row,
	      const double values[RBP_VALUES]);

/* Where Ruby's counters of minor and major collections failed their check, each is taken for major to be safe. */
static inline bool rbp_account_knows_gc_kinds(const struct rbp_account *account)
{
	return account->last_gc.info != RBP_GC_MAJOR_NO_REASON;
}

/* One walked span stands for this many. */
static inline double open_offcpu_weight(const struct open_offcpu *open)
{
	return open->polled ? 1 : open->offcpu.scale;
}
