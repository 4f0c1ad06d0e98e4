/*
 * The kernel walks only some intervals off CPU, and none that began before the recording. But a thread that stays
 * asleep can be walked at leisure from user space. So every long wait gets a stack here, which is kept only if the
 * thread did not run while it was read.
 */
#pragma once
#include "engine/state.h"

/* Reads the stack of each thread that has been off CPU for `least_ns` and has none yet. */
void rbp_sleepers_poll(struct rbp_engine *engine, uint64_t least_ns);
/* While one is being read: has it stayed off CPU since the kernel's table was copied? */
bool rbp_sleeper_is_still(const struct rbp_engine *engine);
/* Reads the stacks of the M:N threads that have no kernel thread, and of which the kernel therefore knows nothing. */
void rbp_sleepers_poll_parked(struct rbp_engine *engine, struct target *target, uint64_t now);
