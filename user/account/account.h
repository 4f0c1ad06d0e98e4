/*
 * The account of one Ruby process: from observations of its threads to a profile's samples.
 *
 * The kernel knows exactly how much time each thread spent in each state, and observations say where. Each observation
 * becomes a row with a weight. When a thread is settled, its rows are scaled to its totals, so that time adds up
 * whatever the rate or the losses. Nothing here touches BPF or the process.
 */
#pragma once
#include "abi/records.h"
#include "profile/copy.h"

struct rbp_account;

/* A row with a time of its own takes some 300 bytes in the end. Past this many, samples are summed again. */
#define RBP_MAX_TIMELINE_ROWS 2000000

/* Every span makes rows of its own. Past this many of them and their contexts, samples keep only their endpoint. */
#define RBP_MAX_SPAN_ENTRIES 250000

/* Shared by the accounts of one recording. */
struct rbp_accounting {
	struct rbp_profile *profile;
	struct rbp_profile
		*sheet; /* if not NULL, it takes the labels and samples; their stacks are still the profile's */
	struct rbp_accounting *unsaved; /* with checkpoints: the books of what came since the last */
	bool timeline;
	uint64_t timeline_rows, span_entries, spans_left_out;
	uint64_t gvl_threshold_ns; /* in a timeline, shorter waits are summed */
	uint64_t tick_ns; /* the usual time between two ticks, as of now */
	uint64_t long_offcpu_ns; /* the kernel reports the end of any span this long */
	int64_t wall_offset_ns; /* from the records' clock to the Unix epoch, as of now */
	uint64_t ticks, cpu_ns; /* so far: ticks seen, and the time that they stand for */
};

static inline struct rbp_profile *rbp_accounting_sheet(const struct rbp_accounting *accounting)
{
	return accounting->sheet ? accounting->sheet : accounting->profile;
}

enum rbp_value {
	RBP_VALUE_SAMPLES,
	RBP_VALUE_CPU,
	RBP_VALUE_WALL,
	RBP_VALUE_GVL_BLAME,
	RBP_VALUE_LOCK_BLAME,
	RBP_VALUE_GC_COUNT,
	RBP_VALUES,
};

/* A profile with the sample types above. */
struct rbp_profile *rbp_accounting_new_profile(void);

/* What a thread was working for. Names are strings of the profile; anything may be 0. */
struct rbp_context {
	uint64_t span_id, root_span_id, trace_id[2]; /* the high half first */
	uint32_t endpoint; /* from the stack */
	uint32_t resource; /* of the root span, which takes the endpoint's place */
	bool endpoint_is_final; /* unless the user chose it */
};

/* A walked thread. Its frames are not looked at. */
struct rbp_observation {
	const struct rbp_walk_record *record;
	uint32_t stack;
	bool whole; /* no frame of it is unknown */
	uint32_t name; /* a string of the profile; 0 if it could not be read */
	bool named; /* that is its Thread#name, not a stand-in */
	bool is_main;
	bool is_reused; /* its kernel thread can run another Ruby thread afterwards, as up to Ruby 3.2 */
	enum rbp_state state; /* off CPU */
	struct rbp_context context;
	bool incomplete; /* its context was captured before it was known where to look: another walk would have it */
	const uint32_t *native; /* locations below the Ruby leaf, outermost first */
	size_t native_count;
};

/* `gc` is the collector as the process's part in the recording begins. */
struct rbp_account *rbp_account_new(struct rbp_accounting *accounting, int pid, const struct rbp_gc *gc);
void rbp_account_free(struct rbp_account **account);
/* How many processes are forks of the same program, for its share of the limits above: see shares.h. */
void rbp_account_set_family(struct rbp_account *account, uint32_t size);
/* The thread pointer of the VM's timer thread. */
void rbp_account_set_timer(struct rbp_account *account, uint64_t pointer);
/* May it have another of the `used` places under such a limit? */
bool rbp_account_may_take(const struct rbp_account *account, uint64_t limit, uint64_t used, uint64_t held);

void rbp_account_tick(struct rbp_account *account, const struct rbp_observation *observation);
void rbp_account_collection(struct rbp_account *account, const struct rbp_observation *observation);
void rbp_account_note_gc(struct rbp_account *account, const struct rbp_gc *gc);

/* Who did something, and what for. It is good until the period ends, and its labels get better with time. */
struct rbp_origin {
	uint32_t tid, thread_label, context;
};

struct rbp_origin rbp_account_origin(struct rbp_account *account, const struct rbp_observation *observation);
/* Adds pid, thread_id, thread_name, endpoint and the span's ids, as labels of `to`. */
void rbp_account_origin_labels(struct rbp_account *account, struct rbp_origin origin, struct rbp_profile *to,
			       struct rbp_labels *labels);

/* `swept`: found asleep by user space, so that it stands for itself alone. */
void rbp_account_offcpu_start(struct rbp_account *account, const struct rbp_observation *observation, bool polled);
void rbp_account_offcpu_end(struct rbp_account *account, const struct rbp_offcpu_record *record);
bool rbp_account_has_offcpu(const struct rbp_account *account, const struct rbp_thread *thread);
/* An M:N thread without a kernel thread, taken to have been so for `length_ns`. */
void rbp_account_parked(struct rbp_account *account, const struct rbp_observation *observation, uint64_t length_ns);

/* A Mutex that was lately seen to belong to a fiber which its thread was not running. */
struct rbp_suspended_hold {
	uint64_t mutex, thread;
	uint64_t seen_ns;
	/* The rest is for the caller to fill. */
	uint32_t stack; /* of that fiber, at the latest look that found it; or 0 */
	uint64_t ec, search_ns; /* where that was, and when to search again if it is not there */
};

/* The table of those, which is good until the account's next use. */
struct rbp_table *rbp_account_suspended_holds(struct rbp_account *account);

/* To be called regularly, with every record up to `now` passed in. */
void rbp_account_poll(struct rbp_account *account, uint64_t now);

/* The thread's final totals: it ended, or the recording did, at `end_ns`. */
void rbp_account_thread_end(struct rbp_account *account, const struct rbp_thread *totals, uint64_t end_ns);

struct rbp_account_summary {
	uint64_t gvl_wait_ns, gvl_waits[RBP_WAIT_BUCKETS];
	uint64_t gc_ns, gc_minor, gc_major;
	uint64_t storm_ns; /* time off CPU of which only a share was classified */
	uint64_t pooled_threads; /* that are summed by name */
	bool gc_scaled; /* to Ruby's own counter */
	bool mn_threads;
};

/* The totals of a thread that goes on, at the end of a period. Give every thread's, then cut the account. */
void rbp_account_thread_cut(struct rbp_account *account, const struct rbp_thread *totals, uint64_t cut_ns);
/* Writes the period to the profile, and begins the next. */
struct rbp_account_summary rbp_account_cut(struct rbp_account *account);
/* Straight after a cut: moves what it still needs to the copier's new profile. */
void rbp_account_renew(struct rbp_account *account, struct rbp_copier *copier);

/* The totals of a thread that goes on, at a checkpoint. Give every thread's, then make the checkpoint. */
void rbp_account_thread_checkpoint(struct rbp_account *account, const struct rbp_thread *totals, uint64_t now);
/*
 * Writes what came since the last checkpoint to the unsaved books. The account goes on as if this had not happened,
 * but cannot be cut. `last`: it has been closed.
 */
struct rbp_account_summary rbp_account_checkpoint(struct rbp_account *account, bool last);

/* Writes all that is left to the profile. */
struct rbp_account_summary rbp_account_close(struct rbp_account *account);
