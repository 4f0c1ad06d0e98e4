/*
 * Finds out whether a target is Ruby. A new program needs a moment to map libruby and start its VM, so a look that
 * finds none, or a VM that fails its check, is repeated at growing intervals. A fork of a Ruby needs no look: it is
 * adopted with a copy of what is known of its parent.
 */
#pragma once
#include "engine/state.h"

/* A fork or an exec. */
void rbp_recognition_announced(struct rbp_engine *engine, struct target *target,
			       const struct rbp_target_record *record);
/* It is not known to be Ruby, and has mapped more code. */
void rbp_recognition_code_changed(struct rbp_engine *engine, struct target *target);
/* Looks for a VM in each target whose turn it is. */
void rbp_recognition_look(struct rbp_engine *engine, uint64_t now);
/* The target or the recording ends. Counts it if it may still have turned out to be Ruby. */
void rbp_recognition_end(struct rbp_engine *engine, struct target *target);
