/* A recording: capture, the processes that it follows and their accounts, driven from the caller's loop. */
#pragma once
#include "engine/options.h"
#include "profile/checkpoint.h"
#include "ruby/vm/binary.h"

struct rbp_engine;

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
