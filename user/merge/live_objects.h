/*
 * Chooses which counts of live objects a merge keeps. They do not add up like other samples: an object that lives
 * through ten periods is in all ten, and a worker that has died has none. So a count is out of date once there is a
 * later one of its process, or a later recording that would have counted the process had it been alive: one with the
 * same scope. Inputs come in any order, so their counts are held back until the end, when the rest are added to the
 * sum.
 */
#pragma once
#include "merge/process_ids.h"
#include "profile/filter.h"
#include "profile/stat_sums.h"

/* The counts of one input. */
struct rbp_held_counts {
	struct rbp_profile *live; /* their samples and statistics */
	struct rbp_table counts;
};

struct rbp_live_objects {
	struct rbp_table scopes, processes;
	RBP_VEC(struct rbp_held_counts) held;
	size_t held_counts, counts_after_pruning;
};

struct rbp_live_objects rbp_live_objects_new(void);
void rbp_live_objects_clear(struct rbp_live_objects *all);

/* Whether rbp_live_objects_add() deals with this statistic. */
bool rbp_live_objects_take(const struct rbp_stat *stat);
/* Takes the live objects that have a PID from `selected`, which is `input` after `filter`. The filter may be NULL. */
void rbp_live_objects_add(struct rbp_live_objects *all, const struct rbp_process_ids *ids,
			  const struct rbp_profile *input, const struct rbp_profile *selected,
			  const struct rbp_filter *filter);
/* Adds the counts that are up to date to `sum`, their statistics to `stats`, and their names there to `names`. */
void rbp_live_objects_finish(struct rbp_live_objects *all, struct rbp_profile *sum, struct rbp_stat_sums *stats,
			     struct rbp_table *names);
