/*
 * Which of a host's processes the agent selects. A Ruby that is not selected is a candidate, because its user, cgroup
 * or title may change. It is judged again when the kernel hints at a change, and also at growing intervals, as it may
 * change and then sleep. Unless a whole host is recorded, every process is admitted.
 */
#pragma once
#include "engine/state.h"

struct rbp_candidates *rbp_candidates_new(void);
void rbp_candidates_free(struct rbp_candidates **candidates);

/* Is the process selected? A Ruby that is not becomes a candidate. */
bool rbp_candidates_admit(struct rbp_engine *engine, int pid);
/* Likewise, and a Ruby that is not is left out. */
bool rbp_candidates_admit_target(struct rbp_engine *engine, struct target *target);
/* Makes it a candidate, and has it let go. Should it be selected later, it starts afresh as another target. */
void rbp_candidates_leave_out(struct rbp_engine *engine, struct target *target);
/* Is the process worth following? `if_young`: one that may have yet to load its VM counts. */
bool rbp_candidates_may_be_ruby(struct rbp_engine *engine, int pid, bool if_young);

/* A fork or an exec. `parent` is the target that it is a fork of, while that is known; or NULL. */
void rbp_candidates_announced(struct rbp_engine *engine, struct target *target, const struct target *parent);
/* The command line that a program was started with. */
void rbp_candidates_executed(struct rbp_engine *engine, int pid, const struct rbp_change_record *exec);
/* A Ruby that is not followed has forked. */
void rbp_candidates_forked(struct rbp_engine *engine, int pid, int parent);
/* The process may have changed. Returns whether it is a candidate. */
bool rbp_candidates_hint(struct rbp_engine *engine, int pid);

/* Appends the processes that have come to be selected. */
void rbp_candidates_poll(struct rbp_engine *engine, uint64_t now, rbp_pids *found);
