/* The table of targets: from first hearing of one until it is closed. */
#pragma once
#include "engine/state.h"

/* Adds the target if it is new. */
struct target *rbp_target_get(struct rbp_engine *engine, uint64_t id);
void rbp_target_thread_ended(struct rbp_engine *engine, const struct rbp_thread *thread, uint64_t end_ns);
/* Ends a live Ruby's part in the recording. Its samples are flushed, and the target is then as if not recognised. */
void rbp_target_end_ruby(struct rbp_engine *engine, struct target *target);
/* Closes the targets that ended by this time; all of them for UINT64_MAX. */
void rbp_targets_reap(struct rbp_engine *engine, uint64_t ended_by_ns);
