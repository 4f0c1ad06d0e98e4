/* The inside of the engine, for the files of this folder. */
#pragma once
#include "account/account.h"
#include "capture/prober.h"
#include "engine/engine.h"
#include "engine/feature.h"
#include "engine/governor.h"
#include "ruby/frames/reader.h"
#include "ruby/frames/resolver.h"

struct probe_slot {
	struct rbp_probe *probe;
	bool attached, has_been_attached;
	bool given_up;
	uint64_t not_before_ns;
};

/* One program in one process. Until it is recognised as Ruby, `ruby` and `account` are NULL. */
struct target {
	uint64_t id;
	int pid;
	uint32_t family; /* the same in all forks of one program */
	uint64_t instance; /* tells its process from any other with that PID */
	struct rbp_ruby *ruby;
	struct rbp_account *account;
	struct rbp_table names, thread_names;
	uint64_t thread_name_count; /* that it has added to the profile */

	uint64_t seen_ns; /* when the engine first heard of it */
	uint64_t retry_ns; /* when to look again for a VM; 0: never */
	uint64_t failing_ns; /* when its VM first failed the check */
	uint64_t looked_ns; /* when it was last found not to be Ruby */
	bool unlikely; /* to be Ruby, by its name: it gets few looks */
	bool named_ruby, refused;
	struct rbp_error *failure; /* why its VM last failed the check, or NULL */
	void *tag; /* the watcher's */
	bool left_out; /* of the selection: it is never looked at again */
	bool crowded_out; /* it is Ruby, and waits for room */
	struct {
		bool vm, probes, heap;
		uint32_t ended_threads; /* of those left out, as of the last period */
	} lacks; /* for want of room */
	bool unwanted; /* by the watcher, though it is Ruby */
	bool from_exec; /* all its life is in the recording */
	bool launched; /* by the command that rbperf runs, or as that command */
	bool was_cut; /* a period has had some of its samples */
	bool only_spawned; /* it has ended, and was a fork that did nothing but start a program */
	uint64_t parent; /* the target that it is a fork of, or 0 */
	struct {
		uint32_t ticks,
			ruby_ticks; /* its own first ones; and of those, the ones outside the start of a program */
		uint32_t spawns; /* how many of its latest forks only started one */
	} fork;
	uint64_t ended_ns; /* when its last thread was heard to end */

	struct probe_slot probes[RBP_PROBE_KINDS];
	uint64_t handoffs_ns;
	uint32_t handoffs; /* hits of the GVL probe, as of handoffs_ns */
	uint32_t handoff_pauses; /* how often it was removed for its cost */

	struct {
		uint64_t pointer; /* its stack is reused, so the next one usually has the same, in a fork too */
		uint64_t sought_ns; /* when the search for it began */
		uint32_t tid; /* 0 from its end until the next is found: Ruby starts another after each fork */
	} timer; /* the VM's timer thread */

	bool has_mn; /* it may have M:N threads */
	uint64_t parked_polled_ns, mn_look_ns; /* the second is when to see again whether it has */

	/* Each is its feature's own. */
	struct target_context *context;
	struct target_native *native;
	struct target_allocations *allocations;
	struct target_heap *heap;
};

struct target_entry {
	uint64_t id;
	struct target *target;
};

enum warning {
	WARNED_PROBE = 0, /* one for each kind */
	WARNED_STATES = RBP_PROBE_KINDS,
	WARNED_GC,
	WARNED_ROOM,
	WARNED_MN,
	WARNED_STORM,
	WARNED_OVERHEAD,
	WARNED_WALKS,
	WARNED_FLOOR,
	WARNED_LOST,
	WARNED_MALFORMED,
	WARNED_UNTRACKED,
	WARNED_TIMELINE,
	WARNED_SPANS,
};

struct rbp_engine {
	struct rbp_engine_options options;
	struct rbp_binaries *binaries;
	struct rbp_capture *capture;
	struct rbp_prober *prober; /* NULL without probes */
	struct rbp_reader *reader;
	struct rbp_resolver resolver;
	struct rbp_accounting accounting;
	struct rbp_governor governor;

	RBP_VEC(const struct feature *) features; /* that are on */
	struct engine_context *context;
	struct engine_native *native;
	struct engine_allocations *allocations;
	struct engine_heap *heap;

	struct rbp_table targets;
	RBP_VEC(int) roots; /* that are still alive */
	uint64_t scope; /* the same in every recording of these roots */
	struct rbp_thread_table thread_table;
	struct rbp_thread_table totals; /* only during a cut */
	struct rbp_counters counters;
	struct rbp_table processes; /* statistics by PID, of this period's settled targets */
	struct {
		uint64_t start_ns, ticks, own_cpu_ns;
		struct rbp_counters counters;
	} period; /* running totals as it began */
	struct {
		struct rbp_accounting accounting;
		struct rbp_table processes; /* as above, but of every checkpoint so far */
		uint64_t pooled_threads;
		struct rbp_profile *given; /* the last checkpoint's sheet */
	} unsaved;
	size_t renewed_bytes; /* of names, after the last renewal */
	uint64_t disowned_ns;
	struct rbp_table loaders; /* discovery.c's */
	struct rbp_table candidates; /* selection.c's */
	uint32_t next_candidate, lost_moves;
	uint32_t rubies; /* targets that are recognised */
	uint32_t crowded_out; /* targets that were closed in this period while they waited for room */

	uint64_t created_ns, started_ns, polled_ns, first_tick_ns, next_poll_ns, next_retry_ns;
	uint64_t start_cpu_ns, probe_cost_ns, drain_ns, records, wait_records;
	bool prompt; /* its scheduling priority is raised */
	uint32_t thread_table_reads_due;
	uint32_t lowest_hz;
	uint64_t polled_stacks, walked_offcpu, refused, missed, pooled_threads, spawning_forks; /* in this period */
	uint32_t warned; /* a bit for each enum warning */
	struct rbp_error last_refusal;
};

/* Is this the first time? */
static inline bool first_warning(struct rbp_engine *engine, unsigned int warning)
{
	bool first = !(engine->warned >> warning & 1);

	engine->warned |= 1U << warning;
	return first;
}

/* Looks that seldom find anything share one budget: among many processes, each gets them this many times less often. */
static inline uint32_t crowding(const struct rbp_engine *engine)
{
	return RBP_MAX(engine->targets.count / 8, 1);
}

/* engine.c */
/* Looks for what no record has told. `least_ns` is how long a thread must have been off CPU for its stack to be read.
 */
void rbp_engine_poll(struct rbp_engine *engine, uint64_t least_ns);
/* Gives each account its collector's figures as of now. */
void rbp_engine_note_gc(struct rbp_engine *engine);

/* discovery.c */
/* `if_young`: one that may have yet to load its VM counts. */
bool rbp_discovery_may_be_ruby(struct rbp_engine *engine, int pid, bool if_young);
/* Starts to follow execs, and lists the running processes that are Ruby or may be about to be. */
int rbp_discovery_start(struct rbp_engine *engine, rbp_pids *pids, struct rbp_error *err);
/* Lets go of the targets that were found not to be Ruby, or were left out. */
void rbp_discovery_poll(struct rbp_engine *engine, uint64_t now);
/* Closes the files of Rubies that no process runs any more. */
void rbp_discovery_prune(struct rbp_engine *engine);

/* A process that is not followed has mapped more code, or changed otherwise. */
void rbp_discovery_code_changed(struct rbp_engine *engine, int pid);

/* selection.c. Without `discover` every process is admitted. */
void rbp_selection_start(struct rbp_engine *engine);
bool rbp_selection_admits(struct rbp_engine *engine, int pid);
bool rbp_selection_admits_target(struct rbp_engine *engine, struct target *target);
/* `parent` is the target that it is a fork of, while that is known; or NULL. */
void rbp_selection_announced(struct rbp_engine *engine, struct target *target, const struct target *parent);
/* The process may have changed. Returns whether it is a Ruby that was not selected. */
bool rbp_selection_hint(struct rbp_engine *engine, int pid);
/* Judges a Ruby anew, whose thread may have failed to report a change. If it is refused, it has no account after this.
 */
bool rbp_selection_holds(struct rbp_engine *engine, struct target *target, uint32_t tid);
/* Appends the processes that have come to be selected. */
void rbp_selection_poll(struct rbp_engine *engine, uint64_t now, rbp_pids *found);

/* shares.c */
/* May the target, which has `held` of the `used` places of a table, take another? */
bool rbp_shares_allow(const struct rbp_engine *engine, const struct target *target, uint64_t limit, uint64_t used,
		      uint64_t held);
/* Is there room for it as another Ruby? If not, it is counted and set to try again. */
bool rbp_shares_admit(struct rbp_engine *engine, struct target *target, uint64_t now);

/* forks.c */
/* The Ruby that the target is a fork of, while that is known; or NULL. */
struct target *rbp_fork_parent(const struct rbp_engine *engine, const struct target *target);
void rbp_fork_ticked(struct rbp_engine *engine, struct target *target, const struct rbp_observation *observation);
/* Sets the target's `only_spawned`, given its last thread. It need not be a fork. */
void rbp_fork_ended(struct rbp_engine *engine, struct target *target, const struct rbp_thread *last);

/* periods.c */
/* Writes the target's part of the period to the profile, or hands it to the watcher. `last`: it has no more. */
void rbp_period_flush(struct rbp_engine *engine, struct target *target, bool last);

/* Hands each live thread's totals to its account through `give`. Returns the time of those. */
uint64_t rbp_period_read_totals(struct rbp_engine *engine,
				void (*give)(struct rbp_account *, const struct rbp_thread *, uint64_t));

/* checkpoints.c */
/* After the features have added their sample types. */
void rbp_checkpoints_open(struct rbp_engine *engine);
void rbp_checkpoints_close(struct rbp_engine *engine);
/* Adds the target's account to the next checkpoint. `last`: it has been closed. */
void rbp_checkpoint_account(struct rbp_engine *engine, struct target *target, bool last);

/* images.c */
struct target *rbp_target_get(struct rbp_engine *engine, uint64_t id);
void rbp_target_announced(struct rbp_engine *engine, const struct rbp_target_record *record);
/* It is not known to be Ruby, and has mapped more code. */
void rbp_target_code_changed(struct rbp_engine *engine, uint64_t id);
void rbp_target_thread_ended(struct rbp_engine *engine, const struct rbp_thread *thread, uint64_t end_ns);
/* Looks for a VM in each target whose turn it is. */
void rbp_targets_recognise(struct rbp_engine *engine, uint64_t now);
/* Settles a Ruby that goes on as if it had ended, and leaves a target that is not recognised. */
void rbp_target_end_ruby(struct rbp_engine *engine, struct target *target);
/* Closes the targets that ended by this time; all of them for UINT64_MAX. */
void rbp_targets_reap(struct rbp_engine *engine, uint64_t ended_by_ns);

/* sighting.c */
struct rbp_table rbp_observation_names(void);
struct rbp_observation rbp_observation_make(struct rbp_engine *engine, struct target *target,
					    const struct rbp_walk_record *record, enum rbp_state state);

/* probes.c */
void rbp_probes_update(struct rbp_engine *engine, struct target *target, uint64_t now);
/* Removes the GVL probe while it is hit so often that it slows the process. */
void rbp_probes_limit(struct rbp_engine *engine, struct target *target, uint64_t now, uint64_t interval_ns);
/* Adds the traps' cost to the engine's. */
void rbp_probes_charge(struct rbp_engine *engine, uint64_t hits, uint64_t interval_ns);
void rbp_probes_release(struct rbp_engine *engine, struct target *target);

/* sweep.c */
/* Reads the stack of each thread that has been off CPU for `least_ns` and has none yet. */
void rbp_poll_threads(struct rbp_engine *engine, uint64_t least_ns);
/* Has the thread stayed off CPU since the census that this copy of it is from? */
bool rbp_poll_has_slept(const struct rbp_engine *engine, uint64_t key, const struct rbp_thread *thread);
void rbp_poll_parked(struct rbp_engine *engine, struct target *target, uint64_t now);

/* fibers.c */
/* Gives the account the stacks of the suspended fibers that hold a Mutex. */
void rbp_poll_fibers(struct rbp_engine *engine, struct target *target, uint64_t now);

/* statistics.c */
struct rbp_table rbp_statistics_new(void);
void rbp_statistics_add(struct rbp_engine *engine, const struct target *target,
			const struct rbp_account_summary *summary);
/* Likewise for checkpoints, each of which has the statistics of the recording so far. */
void rbp_statistics_add_unsaved(struct rbp_engine *engine, const struct target *target,
				const struct rbp_account_summary *summary);
void rbp_statistics_write_unsaved(struct rbp_engine *engine, uint64_t end_ns);
/* The comments of a profile that has this target alone. */
void rbp_statistics_write_target(struct rbp_profile *profile, const struct target *target,
				 const struct rbp_account_summary *summary);
/* Writes the period's, and starts those of the next. */
void rbp_statistics_write(struct rbp_engine *engine, uint64_t end_ns);
/* Says why a recording has nothing to show, if so. */
void rbp_statistics_warn_if_empty(const struct rbp_engine *engine);
