/* What each process may have of the tables that all share (see abi/shares.h), and the count of what it lacks. */
#pragma once
#include "engine/state.h"

/* May the target, which has `held` of the `used` places of a table, take another? */
bool rbp_shares_allow(const struct rbp_engine *engine, const struct target *target, uint64_t limit, uint64_t used,
		      uint64_t held);
/* Is there room for it as another Ruby? If not, it is counted and set to try again. */
bool rbp_shares_admit(struct rbp_engine *engine, struct target *target, uint64_t now);
void rbp_shares_note_lack(struct target *target, enum rbp_stat_id statistic);

void rbp_shares_poll(struct rbp_engine *engine, struct target *target);
/* For a target that is being closed, whether it is Ruby or not. */
void rbp_shares_drop(struct rbp_engine *engine, struct target *target);
void rbp_shares_describe(const struct rbp_engine *engine, struct rbp_profile *profile);
void rbp_shares_start_period(struct rbp_engine *engine);
