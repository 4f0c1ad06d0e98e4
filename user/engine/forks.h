/*
 * To run another program, a Ruby that has privileges forks itself first. Until the exec that copy looks like any forked
 * worker, so it is judged when it has ended. A process that keeps making such copies has them treated as any new
 * program is: looked at only if they last, which costs next to nothing.
 */
#pragma once
#include "engine/state.h"

/* The Ruby that the target is a fork of, while that is known; or NULL. */
struct target *rbp_fork_parent(const struct rbp_engine *engine, const struct target *target);
void rbp_fork_ticked(struct rbp_engine *engine, struct target *target, const struct rbp_observation *observation);
/* Sets the target's `only_spawned`, given its last thread. It need not be a fork. */
void rbp_fork_ended(struct rbp_engine *engine, struct target *target, const struct rbp_thread *last);
