#include "profile/coverage.h"

#include "profile/statistics.h"

/* Periods that follow one another may overlap by a little, as the wall clock is read anew for each. */
#define OVERLAP_SHARE 10

void rbp_intervals_free(rbp_intervals *intervals)
{
	RBP_VEC_FREE(intervals);
}

/* Another tool that rewrites the file keeps the list, so it counts only if it agrees with the duration. */
static bool is_current(const struct rbp_stat *list, const struct rbp_profile *profile)
{
	int64_t sum_ns = 0;

	for (size_t i = 0; i < list->count; i++)
		rbp_value_add(&sum_ns, list->intervals[i].end_ns - list->intervals[i].start_ns);
	return list->count && sum_ns == profile->duration_ns;
}

void rbp_coverage_read(const struct rbp_profile *profile, rbp_intervals *intervals)
{
	const struct rbp_stat *list = rbp_stat_find(profile, RBP_STAT_INTERVALS);

	if (!list || !is_current(list, profile)) {
		RBP_VEC_PUSH(intervals, rbp_interval_of(profile->start_ns, profile->duration_ns));
		return;
	}
	for (size_t i = 0; i < list->count; i++)
		RBP_VEC_PUSH(intervals, list->intervals[i]);
}

static int compare_starts(const void *left, const void *right)
{
	const struct rbp_interval *a = left, *b = right;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* Sorts them, and joins those that touch. Those without a time overlap nothing, so their lengths add up. */
static void join(rbp_intervals *intervals)
{
	struct rbp_interval *last = NULL;

	if (intervals->count)
		qsort(intervals->items, intervals->count, sizeof(*intervals->items), compare_starts);
	RBP_VEC_EACH(next, intervals) {
		if (!next->end_ns)
			continue;
		if (last && !next->start_ns)
			rbp_value_add(&last->end_ns, next->end_ns);
		else if (last && last->start_ns && next->start_ns <= last->end_ns)
			last->end_ns = RBP_MAX(last->end_ns, next->end_ns);
		else
			*(last = last ? last + 1 : intervals->items) = *next;
	}
	intervals->count = last ? (size_t)(last - intervals->items) + 1 : 0;
}

bool rbp_coverage_write(struct rbp_profile *profile, rbp_intervals *intervals)
{
	join(intervals);
	profile->start_ns = profile->duration_ns = 0;
	RBP_VEC_EACH(interval, intervals) {
		profile->start_ns = profile->start_ns ?: interval->start_ns;
		rbp_value_add(&profile->duration_ns, interval->end_ns - interval->start_ns);
	}
	rbp_stats_drop(profile, RBP_STAT_INTERVALS);
	if (intervals->count > 1)
		rbp_stat_append(profile, &(struct rbp_stat){ .id = RBP_STAT_INTERVALS,
							     .intervals = intervals->items,
							     .count = intervals->count });
	return profile->duration_ns < INT64_MAX;
}

static rbp_intervals intervals_within(const struct rbp_profile *profile, struct rbp_interval range)
{
	RBP_CLEANUP(rbp_intervals_free) rbp_intervals all = { 0 };
	rbp_intervals intervals = { 0 };

	rbp_coverage_read(profile, &all);
	RBP_VEC_EACH(whole, &all) {
		struct rbp_interval interval = rbp_interval_common(*whole, range);

		if (whole->start_ns && interval.start_ns < interval.end_ns)
			RBP_VEC_PUSH(&intervals, interval);
	}
	return intervals;
}

void rbp_coverage_cut(struct rbp_profile *profile, struct rbp_interval range)
{
	RBP_CLEANUP(rbp_intervals_free) rbp_intervals intervals = intervals_within(profile, range);

	rbp_coverage_write(profile, &intervals);
}

int64_t rbp_coverage_within(const struct rbp_profile *profile, struct rbp_interval range)
{
	RBP_CLEANUP(rbp_intervals_free) rbp_intervals intervals = intervals_within(profile, range);
	int64_t sum_ns = 0;

	RBP_VEC_EACH(interval, &intervals)
		rbp_value_add(&sum_ns, interval->end_ns - interval->start_ns);
	return sum_ns;
}

struct rbp_interval rbp_profile_interval(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_intervals_free) rbp_intervals intervals = { 0 };
	struct rbp_interval whole = { RBP_MAX(profile->start_ns, 0), RBP_MAX(profile->start_ns, 0) };

	rbp_coverage_read(profile, &intervals);
	RBP_VEC_EACH(interval, &intervals)
		if (interval->start_ns || !whole.start_ns)
			whole.end_ns = RBP_MAX(whole.end_ns, interval->end_ns);
	return whole;
}

int64_t rbp_interval_sequel_ns(struct rbp_interval interval)
{
	int64_t length_ns = interval.end_ns - interval.start_ns;

	if (!interval.start_ns || interval.start_ns == INT64_MAX)
		return INT64_MAX;
	return interval.start_ns + RBP_MAX(length_ns - length_ns / OVERLAP_SHARE, 1);
}
