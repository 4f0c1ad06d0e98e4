/* Puts together the statistics of consecutive periods of one recording. */
#pragma once
#include "profile/profile.h"

/* Makes one statistic of those that have the same key and process, by the rule in their row. */
void rbp_stats_combine(struct rbp_profile *profile);
/* Adds those of the next period to those of a sum. Its count of live objects replaces the sum's. */
void rbp_stats_add_period(struct rbp_profile *sum, const struct rbp_profile *next);
