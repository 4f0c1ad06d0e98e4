/* The inside of the engine, for the files of this folder. */
#pragma once
#include "account/account.h"
#include "capture/prober.h"
#include "engine/feature.h"
#include "engine/governor.h"
#include "engine/timing.h"
#include "ruby/frames/reader.h"
#include "ruby/frames/resolver.h"

struct probe_slot {
	const struct rbp_probe_type *type;
	struct rbp_probe *probe;
	const struct rbp_probe_place *place; /* NULL if its type says where it goes */
	bool attached, has_been_attached;
	bool given_up;
	uint32_t back_offs; /* how often it was paused for its cost */
	uint64_t not_before_ns;
};

struct target {
	struct rbp_target base; /* what features see */
	void *features[RBP_FEATURE_COUNT]; /* what each has made of it */
	uint64_t instance; /* tells its process from any other with that PID */
	bool launched; /* by the command that rbperf runs, or as that command */
	bool was_cut; /* a period has had some of its samples */

	struct rbp_table names, thread_names;
	uint64_t thread_name_count; /* that it has added to the profile */

	struct {
		uint64_t next_ns; /* when to look again for a VM; 0: never */
		uint64_t last_ns; /* when it was last found not to be Ruby */
		uint64_t failing_ns; /* when its VM first failed the check */
		struct rbp_error *failure; /* why it last did, or NULL */
		bool unlikely; /* to be Ruby, by its name: it gets few looks */
		bool named_ruby, refused;
	} look; /* recognition.c */

	void *tag; /* the watcher's */
	bool left_out; /* of the selection: it is never looked at again */
	bool unwanted; /* by the watcher, though it is Ruby */

	struct {
		bool awaited; /* it is Ruby, and waits for a place among those that are followed */
		bool lacks_vm; /* the kernel's table had no place for that */
		uint32_t ended_threads; /* of those left out, as of the last period */
		RBP_VEC(enum rbp_stat_id) lacks; /* statistics that say what else it has no room for */
	} room; /* shares.c */

	struct {
		uint64_t parent; /* the target that it is a fork of, or 0 */
		uint32_t ticks, ruby_ticks; /* its first ones; and of those, the ones outside the start of a program */
		uint32_t spawns; /* how many of its latest forks only started one */
		bool only_spawned; /* it has ended, and did nothing but start a program */
	} fork; /* forks.c */

	RBP_VEC(struct probe_slot) probes;
	uint64_t probes_from_ns; /* the core's own get no earlier start */
	struct {
		uint64_t counted_ns;
		uint32_t hits; /* as of that time */
	} handoffs; /* of the GVL probe */

	struct {
		uint64_t pointer; /* its stack is reused, so the next one usually has the same, in a fork too */
		uint64_t sought_ns; /* when the search for it began */
		uint32_t tid; /* 0 from its end until the next is found: Ruby starts another after each fork */
	} timer; /* the VM's timer thread */

	struct {
		bool possible;
		uint64_t check_ns; /* when to see again whether they are */
		uint64_t polled_ns;
	} mn; /* M:N threads */
};

struct target_entry {
	uint64_t id;
	struct target *target;
};

/* What is counted anew in each period. */
struct period_counts {
	uint64_t walked_offcpu, polled_stacks;
	uint64_t refused, missed; /* Rubies that could not be read; that ended before they were */
	uint64_t pooled_threads, spawning_forks;
	uint32_t closed_without_room; /* targets that were still waiting for it */
};

struct rbp_engine {
	struct rbp_engine_options options;
	struct rbp_timing timing;
	struct rbp_needs needs;
	void *features[RBP_FEATURE_COUNT]; /* the state of each that is on */

	struct rbp_binaries *binaries;
	struct rbp_capture *capture;
	struct rbp_prober *prober; /* NULL without probes */
	struct rbp_reader *reader;
	struct rbp_resolver resolver;
	struct rbp_accounting accounting;
	struct rbp_discovery *discovery; /* these two are NULL unless a whole host is recorded */
	struct rbp_candidates *candidates;

	struct rbp_table targets; /* struct target_entry */
	uint32_t rubies; /* of those, how many are recognised */
	uint64_t next_look_ns; /* the earliest of any target's */
	RBP_VEC(int) roots; /* the processes that were asked for, while they live */
	uint64_t scope; /* the same in every recording of these roots */
	uint64_t created_ns, started_ns, first_tick_ns;
	bool has_priority; /* its scheduling priority is raised */

	struct {
		uint64_t last_ns, next_ns;
		struct rbp_counters counters; /* the kernel's, as of the last */
		struct rbp_thread_table threads;
		size_t sleeper; /* the index in that table of the thread being walked */
		uint32_t table_reads_due; /* in how many of the next polls the table is read */
	} poll;

	struct {
		struct rbp_governor governor;
		uint64_t start_cpu_ns, probe_ns, drain_ns, records, wait_records;
	} cost;

	struct {
		uint64_t start_ns, ticks, own_cpu_ns; /* these and the next are running totals as it began */
		struct rbp_counters counters;
		struct period_counts counts;
		struct rbp_table processes; /* statistics by PID, of the targets that have been flushed */
		uint32_t lowest_hz;
		struct rbp_thread_table totals; /* only while it is being cut */
		size_t renewed_bytes; /* of names, after the last renewal */
	} period;

	struct {
		struct rbp_accounting accounting;
		struct rbp_table processes; /* as above, but of every checkpoint so far */
		uint64_t pooled_threads;
		struct rbp_profile *given; /* the last checkpoint's sheet */
	} unsaved;

	struct {
		bool states, gc, room, mn, storm, overhead, walks, floor, lost, malformed, untracked, timeline;
		RBP_VEC(const struct rbp_probe_type *) probes;
	} warned;
	struct rbp_error last_refusal;
};

#define EACH_TARGET(name, engine) \
	RBP_TABLE_EACH(struct target_entry, entry_, &(engine)->targets) \
		for (struct target *name = entry_->target; name; name = NULL)

/* NULL if the engine has not heard of it. */
static inline struct target *find_target(const struct rbp_engine *engine, uint64_t id)
{
	const struct target_entry *entry = rbp_table_find(&engine->targets, &id);

	return entry ? entry->target : NULL;
}

static inline bool is_live_ruby(const struct target *target)
{
	return target->base.ruby && !target->base.ended_ns;
}

/* See rbp_engine_check_spacing(). */
static inline uint32_t check_spacing(const struct rbp_engine *engine)
{
	return RBP_MAX(engine->targets.count / 8, 1);
}

/* The kernel's table of threads has something that no record has told. A wait may be too young at the first poll. */
static inline void ask_for_thread_table(struct rbp_engine *engine)
{
	engine->poll.table_reads_due = 2;
}
