/*
 * The account of one Ruby process: from observations of its threads to a profile's samples.
 *
 * The kernel knows exactly how much time each thread spent in each state, and observations say where. Each observation
 * becomes a row with a weight. When a thread or a period ends, its rows are scaled to its totals, so that time adds up
 * whatever the rate or the losses. Nothing here touches BPF or the process.
 */
#pragma once
#include "account/accounting.h"
#include "account/observation.h"
#include "profile/copy.h"

struct rbp_account;

/* `gc` is the collector as the process's part in the recording begins. */
struct rbp_account *rbp_account_new(struct rbp_accounting *accounting, int pid, const struct rbp_gc *gc);
void rbp_account_free(struct rbp_account **account);
/* How many processes are forks of the same program, for its share of the limits in accounting.h: see abi/shares.h. */
void rbp_account_set_family(struct rbp_account *account, uint32_t size);
/* The thread pointer of the VM's timer thread. */
void rbp_account_set_timer(struct rbp_account *account, uint64_t pointer);
/* May it have another of the `used` places of a table with such a limit? It has `held` of them. */
bool rbp_account_may_take(const struct rbp_account *account, uint64_t limit, uint64_t used, uint64_t held);

void rbp_account_tick(struct rbp_account *account, const struct rbp_observation *observation);
void rbp_account_collection(struct rbp_account *account, const struct rbp_observation *observation);
void rbp_account_note_gc(struct rbp_account *account, const struct rbp_gc *gc);

/* Who did something, and what for. It is good until the period ends, and its labels get better with time. */
struct rbp_attribution {
	uint32_t tid, thread_label, context;
};

struct rbp_attribution rbp_account_attribute(struct rbp_account *account, const struct rbp_observation *observation);
/* Adds pid, thread_id, thread_name, endpoint and the span's ids, as labels of `to`. */
void rbp_account_attribution_labels(struct rbp_account *account, struct rbp_attribution attribution,
				    struct rbp_profile *to, struct rbp_labels *labels);

/*
 * A request's route is known only some time after it began. Until then its observations have a `pending` context, and
 * their rows wait. This gives them their endpoint. Unless `is_final`, they go on waiting for a better one.
 */
void rbp_account_name_request(struct rbp_account *account, uint64_t request, uint32_t endpoint, bool is_final);

/* A part of one thread's wait for the GVL or a lock, and who held that meanwhile. */
struct rbp_charge {
	uint32_t tid; /* that waited */
	enum rbp_state state;
	uint64_t start_ns;
	double weight_ns;
	uint32_t stack, endpoint, thread_name; /* the holder's; the names are strings of the profile, or 0 */
	uint64_t pending; /* the holder's request, if that has yet to be named */
};

typedef void rbp_charge_listener(void *context, const struct rbp_charge *charge);

/* Tells of each charge from now on. */
void rbp_account_listen(struct rbp_account *account, rbp_charge_listener *listener, void *context);
/* Tells it who held the GVL during a wait that has just ended with no stack, and so has had no charges. */
void rbp_account_tell_gvl_holders(struct rbp_account *account, uint32_t tid, uint64_t start_ns, uint64_t end_ns);

/* `polled`: found asleep by user space, so that it stands for itself alone. */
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

/* Is a thread waiting for a connection from the pool at this address? */
bool rbp_account_awaits_pool(const struct rbp_account *account, uint64_t pool);

/* Fills `held` as in struct rbp_pool_use. Returns false, and does not, unless the Ruby thread is still at `leaf`. */
typedef bool rbp_held_pools_reader(void *context, uint64_t thread, uint64_t leaf, uint64_t held[RBP_MAX_HELD]);

/* Asks again which pools each thread that is off CPU has a connection from. */
void rbp_account_revise_pools(struct rbp_account *account, rbp_held_pools_reader *read, void *context);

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
 * Writes what came since the last checkpoint to the `unsaved` accounting. The account goes on as if this had not
 * happened, but cannot be cut. `last`: it has been closed.
 */
struct rbp_account_summary rbp_account_checkpoint(struct rbp_account *account, bool last);

/* Writes all that is left to the profile. */
struct rbp_account_summary rbp_account_close(struct rbp_account *account);
