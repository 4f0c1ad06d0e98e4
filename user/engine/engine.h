/* A recording: capture, the processes that it follows and their accounts, driven from the caller's loop. */
#pragma once
#include "abi/records.h"
#include "profile/checkpoint.h"
#include "ruby/vm/binary.h"

struct rbp_engine;
struct rbp_ruby;

/* A process that is up for selection. */
struct rbp_applicant {
	int pid;
	const struct rbp_change_record *change; /* if not NULL, only what this tells of has changed */
	void *tag; /* if it has been selected so far */
};

/* For a caller that deals with processes one by one. Any of these may be NULL. */
struct rbp_watcher {
	/*
	 * With `discover`: asked before anything of a process is read, and again when something in `selects_by` has
	 * changed. A fork starts with its parent's answer.
	 */
	bool (*admit)(void *context, const struct rbp_applicant *applicant);
	/* A process runs Ruby, from now until it exits or execs. `parent` is the tag of a fork's original, or NULL. */
	void *(*tag)(void *context, const struct rbp_ruby *ruby, void *parent);
	/*
	 * Its samples and statistics, at each cut and when it ends. The engine's own profiles then have neither. With
	 * `discover`, returning false brings the end soon: the process is followed no further.
	 */
	bool (*deliver)(void *context, void *tag, const struct rbp_profile *profile, bool last);
	/*
	 * With RBP_BY_COMMAND: the process is a fork of `parent`, or with 0 runs a new program. If that is named like
	 * Ruby, a second call has its command line in `exec`.
	 */
	void (*begin)(void *context, int pid, int parent, const struct rbp_change_record *exec);
	void *context;
	uint32_t selects_by; /* RBP_BY_USER and so on */
};

struct rbp_engine_options {
	uint32_t frequency_hz, max_frames;
	uint32_t buffer_bytes; /* at most 1 GiB, and rounded up to a power of two; 0 leaves it to the engine */
	double overhead_percent;
	uint64_t gvl_threshold_ns;
	bool children, probes, timeline, native, alloc, heap, endpoints, trace_context;
	const char *const *endpoint_frames; /* borrowed */
	size_t endpoint_frame_count;
	bool checkpoints; /* rbp_engine_checkpoint() will be called, and rbp_engine_cut() never */
	bool launching; /* the processes are a command that rbperf runs */
	bool discover; /* follow every Ruby of this PID namespace, running or yet to start */
	struct rbp_watcher watcher;
};

extern const struct rbp_engine_options rbp_engine_defaults;

/* Borrows `binaries` for the engine's life. */
int rbp_engine_new(const struct rbp_engine_options *options, struct rbp_binaries *binaries, struct rbp_engine **out,
		   struct rbp_error *err);
void rbp_engine_free(struct rbp_engine **engine);

/* Starts to record these processes, or with `discover` none. On return, those that are running Ruby are recognised and
 * probed. */
int rbp_engine_start(struct rbp_engine *engine, const int *pids, size_t count, struct rbp_error *err);

/* Call rbp_engine_step() when this descriptor is readable, and no later than after the time that it last returned. */
int rbp_engine_fd(const struct rbp_engine *engine);
uint64_t rbp_engine_step(struct rbp_engine *engine);

struct rbp_engine_status {
	uint64_t elapsed_ns, ticks, lost_records;
	uint32_t processes, frequency_hz;
	double cost_percent; /* of one core */
};

struct rbp_engine_status rbp_engine_status(const struct rbp_engine *engine);
/* Have the processes that were asked for ended, and every Ruby that they started? */
bool rbp_engine_is_over(const struct rbp_engine *engine);

/*
 * What has come since the last checkpoint, with the statistics and live objects as they stand. The recording's own
 * profile is not changed by it. Both profiles are borrowed until the engine's next use.
 */
struct rbp_checkpoint rbp_engine_checkpoint(struct rbp_engine *engine);
/* Ends a period and begins the next, with no gap. The caller owns the period's profile. */
struct rbp_profile *rbp_engine_cut(struct rbp_engine *engine);
/* Ends the recording, or its last period, and warns of what it lacks. The caller owns the profile. */
struct rbp_profile *rbp_engine_finish(struct rbp_engine *engine);
