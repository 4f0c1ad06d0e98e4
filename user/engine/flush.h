/* Writes one target's samples to the profile, or hands them to the watcher. */
#pragma once
#include "engine/state.h"

/* The target's part of the period. `last`: it has no more. */
void rbp_flush_target(struct rbp_engine *engine, struct target *target, bool last);
/* Adds its account to the next checkpoint. `last`: the account has been closed. */
void rbp_flush_unsaved(struct rbp_engine *engine, struct target *target, bool last);
