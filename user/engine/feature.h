/*
 * What the engine asks of a feature. features/NAME/feature.c defines `const struct rbp_feature rbp_NAME_feature`, and
 * services.h has what its hooks may call. All hooks run on the engine's thread, and any but open() may be NULL.
 */
#pragma once
#include "account/observation.h"
#include "capture/check.h"
#include "engine/options.h"
#include "profile/copy.h"
#include "ruby/frames/iseq.h"
#include "ruby/frames/resolver.h"

/* How long a fork goes without probes: many soon exec or exit, and a removal is dear. */
#define RBP_FORK_PROBE_DELAY_NS (20 * RBP_MS)

struct rbp_account;
struct rbp_engine;
struct rbperf_bpf;

/* One program in one process, from its fork or exec to its exec or exit. A feature only reads this. */
struct rbp_target {
	uint64_t id; /* the key of its entries in BPF maps */
	int pid;
	uint32_t family; /* the same in all forks of one program */
	struct rbp_ruby *ruby; /* this and the next are NULL until it is recognised as Ruby */
	struct rbp_account *account;
	uint64_t seen_ns; /* when the engine first heard of it */
	uint64_t ended_ns; /* when its last thread was heard to end; or 0 */
	bool from_exec; /* all its life is in the recording */
	bool is_closing; /* during its last flush() */
};

/* What a feature asks of the core, or of the other features, before the programs are loaded. */
struct rbp_needs {
	uint32_t ring_bytes_per_tick, least_ring_bytes; /* for the default size of the ring buffer */
	bool every_fork; /* each is adopted at once, also where a process's forks only ever start programs */
	bool every_collection; /* each is walked, also when a whole host is recorded */
	const char *also_slowed; /* what else the cost limit samples less of, for its warning: "allocations" */
	bool hides_frameworks; /* no endpoint is to be named after a framework's action, route or job */
	const char *const *endpoint_frames; /* methods that the user has made endpoints */
	size_t endpoint_frame_count;
};

/* One line of `rbperf doctor`. `fix` may be NULL. */
typedef void rbp_diagnosis(bool ok, const char *subject, const char *finding, const char *fix);

struct rbp_feature {
	/* Before a recording. These are called whether the feature is turned on or not. */

	/* Fails if what the options ask cannot be had on this host or, unless `ruby` is NULL, in this process. */
	int (*check)(const struct rbp_engine_options *options, const struct rbp_ruby *ruby, struct rbp_error *err);
	/* Says what it could do for this process. */
	void (*diagnose)(const struct rbp_ruby *ruby, rbp_diagnosis *say);
	/* May only raise what is there. */
	void (*ask)(const struct rbp_engine_options *options, struct rbp_needs *needs);
	/* Sets its BPF constants and the sizes of its maps, and keeps unused programs from being loaded. */
	void (*prepare)(const struct rbp_engine_options *options, struct rbperf_bpf *bpf);
	struct rbp_record_checks checks;

	/*
	 * With no recording and no BPF: the endpoint of the fiber with this ec, which stands still; or NULL. The caller
	 * frees it. *cache is one process's, and NULL at first. A last call with an ec of 0 frees it.
	 */
	char *(*endpoint_of)(struct rbp_ruby *ruby, void **cache, uint64_t ec);

	/* For the whole recording. `state` is what open() returned. */

	/* Before the first sample, so that it can add sample types. NULL turns the feature off. */
	void *(*open)(struct rbp_engine *engine);
	/* Asked when code is first named. With any answer but 0, its frames are in each observation's `tagged`. */
	uint8_t (*tag)(void *state, const struct rbp_code *code);
	/*
	 * A checked record of one of its own kinds that is no walk. `own` is NULL if it has not adopted the record's
	 * target.
	 */
	void (*record)(void *state, void *own, const struct rbp_record *record);
	/* Adds its statistics to a period's profile, or to a checkpoint's sheet. */
	void (*describe)(void *state, struct rbp_profile *profile);
	/* At the end of each period, after that: warns, and starts its counts afresh. */
	void (*report)(void *state);
	/* After some periods the profile is replaced by one without the unused names. Ids go through the copier. */
	void (*renew)(void *state, struct rbp_copier *copier);
	/* The target will not be adopted for now, or has been dropped: removes what its BPF code made for it. */
	void (*forget)(void *state, uint64_t target);
	void (*close)(void *state);

	/* For each Ruby. `own` is what adopt() returned; if that is NULL, the rest are not called. */

	/* `parent` is the `own` of the target that this one was just forked from, or NULL. */
	void *(*adopt)(void *state, const struct rbp_target *target, bool is_fork, void *parent);
	/* Each observation, before it is accounted. It may add to it. */
	void (*observe)(void *own, struct rbp_observation *observation);
	/* The end of an interval off CPU that the kernel walked, after it has been accounted. */
	void (*wake)(void *own, const struct rbp_offcpu_record *record);
	/* A walk of one of its own kinds, after every feature has observed it. */
	void (*walk)(void *own, const struct rbp_observation *observation);
	/* About every 100 ms, while the process lives. */
	void (*poll)(void *own, uint64_t now);
	/* A period, the recording or the target has ended: adds its samples to the profile, and starts afresh. */
	void (*flush)(void *own);
	/* Likewise to the next checkpoint's sheet, without changing what the recording will have. */
	void (*checkpoint)(void *own);
	/* As renew(). */
	void (*renew_target)(void *own, struct rbp_copier *copier);
	void (*drop)(void *own);
};

/* For what is done only once, such as a warning. */
static inline bool rbp_is_first_time(bool *done)
{
	bool first = !*done;

	*done = true;
	return first;
}

/* Where a probe goes that is not in the Ruby's own file. */
struct rbp_probe_place {
	int file; /* an open descriptor */
	struct rbp_sites sites;
};

/* What a probe's hit costs the target, which no program can time. */
#define RBP_TRAP_NS 1500

/* A uprobe that stays in a process for as long as that is recorded. */
struct rbp_probe_type {
	const char *program; /* the name of its BPF function */
	/* Where it goes, as offsets in the Ruby's own file; none if that is in doubt. The result is copied at once. */
	const struct rbp_sites *(*sites)(const struct rbp_ruby *ruby);
	bool in_collector; /* so it is of no use where the collector is a library of its own */
	const char *name, *loss, *fix; /* of the warning "no NAME probe in PID 7 (why): LOSS" */
};
