#include "profile/periods.h"

#include "profile/class_growth.h"
#include "profile/coverage.h"
#include "profile/parts.h"
#include "profile/processes.h"
#include "profile/stat_sums.h"
#include "profile/statistics.h"

void rbp_stats_combine(struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table named = RBP_PROCESS_SET;
	RBP_CLEANUP(rbp_stat_sums_clear) struct rbp_stat_sums sums = rbp_stat_sums_new();
	int64_t when = 0;

	RBP_STATS_EACH(stat, profile)
		rbp_stat_sums_add(&sums, stat, when++);
	/* Periods have processes in common, so those are counted by name, unless one period alone has more. */
	RBP_STAT_EACH(stat, profile, RBP_STAT_PROCESS_RUBY)
		rbp_table_get(&named, &stat->process, NULL);
	if (named.count)
		rbp_stat_sums_add(&sums, &(struct rbp_stat){ .id = RBP_STAT_PROCESSES, .number = named.count }, 0);
	rbp_stats_drop_all(profile);
	rbp_stat_sums_write(&sums, profile);
	rbp_parts_join(profile);
}

void rbp_stats_add_period(struct rbp_profile *sum, const struct rbp_profile *next)
{
	RBP_CLEANUP(rbp_growth_sums_clear) struct rbp_growth_sums growth = rbp_growth_sums_new();

	rbp_growth_sums_add(&growth, &sum->stats, rbp_profile_interval(sum));
	rbp_growth_sums_add(&growth, &next->stats, rbp_profile_interval(next));
	rbp_stats_drop_topic(sum, RBP_TOPIC_LIVE_OBJECTS);
	rbp_stats_copy(sum, next);
	rbp_stats_drop_topic(sum, RBP_TOPIC_GROWTH);
	rbp_stats_combine(sum);
	rbp_growth_sums_write(&growth, sum);
}
