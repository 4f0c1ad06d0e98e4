/* Makes one statistic of those that have the same key and process, by the rule in their row of the schema. */
#pragma once
#include "profile/profile.h"

struct rbp_stat_sums {
	struct rbp_table entries;
	struct rbp_stats storage; /* of what the entries point to; its list stays empty */
	bool overflowed; /* a sum has reached 2^63 */
};

struct rbp_stat_sums rbp_stat_sums_new(void);
void rbp_stat_sums_clear(struct rbp_stat_sums *sums);
/* `when` puts the statistics in order of time, for the keys whose first or last value counts. */
void rbp_stat_sums_add(struct rbp_stat_sums *sums, const struct rbp_stat *stat, int64_t when);
/* Appends the sums to the profile's statistics, in the order in which their keys first came. */
void rbp_stat_sums_write(const struct rbp_stat_sums *sums, struct rbp_profile *profile);

/* Whether it is a count or a histogram, rather than a setting, a peak or a text. */
bool rbp_stat_adds_up(const struct rbp_stat *stat);
/* Whether each number is below 2^63, and so is the sum of each count over all processes. */
bool rbp_stats_fit(const struct rbp_profile *profile);
