/*
 * A Ruby that is followed reports changes to what it was selected by (bpf/changes.h). Its part in the recording ends at
 * the first that the agent refuses.
 */
#pragma once
#include "engine/state.h"

void rbp_selection_changed(struct rbp_engine *engine, struct target *target, const struct rbp_change_record *change);
/* Judges a Ruby anew, whose thread may have failed to report a change. A refused one then has no account. */
bool rbp_selection_holds(struct rbp_engine *engine, struct target *target, uint32_t tid);
