/* Reads and writes a profile's statistics. schema.h lists them, and format/comments.h turns them into text and back. */
#pragma once
#include "abi/records.h"
#include "profile/profile.h"

/* The first with this id, or NULL. It may be malformed. Such a pointer is good until the statistics change. */
const struct rbp_stat *rbp_stat_find(const struct rbp_profile *profile, enum rbp_stat_id id);
/* Its number, or 0. */
uint64_t rbp_stat_number(const struct rbp_profile *profile, enum rbp_stat_id id);
/* Its text, or NULL. */
const char *rbp_stat_text(const struct rbp_profile *profile, enum rbp_stat_id id);

/* Visits all of a profile's statistics, in order. */
#define RBP_STATS_EACH(stat, profile) RBP_VEC_EACH(stat, &(profile)->stats.list)
/* Visits those with one id that are not malformed: for a statistic of processes, that of each process. */
#define RBP_STAT_EACH(stat, profile, wanted) \
	for (const struct rbp_stat *stat = NULL; (stat = rbp_stat_next(profile, wanted, stat));)
const struct rbp_stat *rbp_stat_next(const struct rbp_profile *profile, enum rbp_stat_id id,
				     const struct rbp_stat *after);

/* Sets a number or an id of the recording. A 0 is written too. */
void rbp_stat_set(struct rbp_profile *profile, enum rbp_stat_id id, uint64_t number);
void rbp_stat_set_text(struct rbp_profile *profile, enum rbp_stat_id id, const char *text);
/* Adds to a count of the recording, which need not be there yet. Adding 0 writes nothing. */
void rbp_stat_add(struct rbp_profile *profile, enum rbp_stat_id id, uint64_t count);
/*
 * Appends a number or a method of one process. If several programs ran under the PID, each appends its own, and
 * rbp_stats_combine() makes one of them by the row's rule.
 */
void rbp_stat_put(struct rbp_profile *profile, int64_t pid, enum rbp_stat_id id, uint64_t number);
void rbp_stat_put_text(struct rbp_profile *profile, int64_t pid, enum rbp_stat_id id, const char *text);
/* Likewise for a process that may have an instance. */
void rbp_stat_put_named(struct rbp_profile *profile, const struct rbp_process_name *process, enum rbp_stat_id id,
			uint64_t number);
/* Appends a statistic of any type: see rbp_stats_push(). */
void rbp_stat_append(struct rbp_profile *profile, const struct rbp_stat *stat);

/* Appends a comment for people to read, which is no statistic. */
void rbp_stats_remark(struct rbp_profile *profile, const char *text);
/* Records these filter flags, after any that the profile has been through. `by_time`: they include --from or --to. */
void rbp_stats_note_filter(struct rbp_profile *profile, const char *words, bool by_time);
/* Whether the profile has been through --from or --to. */
bool rbp_stats_filtered_by_time(const struct rbp_profile *profile);

/* Whether an agent recorded it, or some of it. */
bool rbp_stats_are_of_agent(const struct rbp_profile *profile);

/* The buckets of RBP_STAT_PROCESS_GVL_WAIT_HISTOGRAM. */
enum rbp_wait_bucket {
	RBP_WAITS_UNDER_10US,
	RBP_WAITS_UNDER_100US,
	RBP_WAITS_UNDER_1MS,
	RBP_WAITS_UNDER_10MS,
	RBP_WAITS_UNDER_100MS,
	RBP_WAITS_UNDER_1S,
	RBP_WAITS_LONGER,
};

void rbp_stat_put_waits(struct rbp_profile *profile, int64_t pid, const uint64_t counts[RBP_WAIT_BUCKETS]);
/* The count in one bucket of such a histogram; 0 if it has no such bucket. */
uint64_t rbp_stat_waits(const struct rbp_stat *histogram, enum rbp_wait_bucket bucket);

/* Appends all of another profile's. */
void rbp_stats_copy(struct rbp_profile *to, const struct rbp_profile *from);
/* Appends only those of its processes. */
void rbp_stats_copy_of_processes(struct rbp_profile *to, const struct rbp_profile *from);

typedef bool rbp_stat_test(const struct rbp_stat *stat, void *context);

/* Removes those that pass the test, which sees each once, in order. */
void rbp_stats_drop_if(struct rbp_profile *profile, rbp_stat_test *test, void *context);
void rbp_stats_drop(struct rbp_profile *profile, enum rbp_stat_id id);
void rbp_stats_drop_topic(struct rbp_profile *profile, enum rbp_topic topic);
void rbp_stats_drop_all(struct rbp_profile *profile);
/* Removes those of the processes that have no samples. */
void rbp_stats_drop_absent(struct rbp_profile *profile);
