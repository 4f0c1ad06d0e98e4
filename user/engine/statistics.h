/* The profile's statistics, and the warnings that go with them. docs/profile.md describes each key. */
#pragma once
#include "engine/state.h"

/* A table of statistics by PID, empty. */
struct rbp_table rbp_statistics_new(void);
void rbp_statistics_add(struct rbp_engine *engine, const struct target *target,
			const struct rbp_account_summary *summary);
/* Writes the period's, and starts those of the next. */
void rbp_statistics_write(struct rbp_engine *engine, uint64_t end_ns);
/* Those of a profile that has this target alone. */
void rbp_statistics_write_target(struct rbp_profile *profile, const struct target *target,
				 const struct rbp_account_summary *summary);
void rbp_statistics_warn_if_empty(const struct rbp_engine *engine);

/* These two are for checkpoints, each of which has the statistics of the recording so far. */
void rbp_statistics_add_unsaved(struct rbp_engine *engine, const struct target *target,
				const struct rbp_account_summary *summary);
void rbp_statistics_write_unsaved(struct rbp_engine *engine, uint64_t end_ns);
