/* The time that a profile covers. A merged one may have gaps, and then lists what it covers in `intervals`. */
#pragma once
#include "profile/profile.h"

typedef RBP_VEC(struct rbp_interval) rbp_intervals;

/* It ends at or before its start if they do not overlap. */
static inline struct rbp_interval rbp_interval_common(struct rbp_interval a, struct rbp_interval b)
{
	return (struct rbp_interval){ RBP_MAX(a.start_ns, b.start_ns), RBP_MIN(a.end_ns, b.end_ns) };
}

void rbp_intervals_free(rbp_intervals *intervals);
/* Appends the profile's. */
void rbp_coverage_read(const struct rbp_profile *profile, rbp_intervals *intervals);
/* Makes the time that any of them covers the profile's, and sorts them. Returns false if that is 2^63 ns or more. */
bool rbp_coverage_write(struct rbp_profile *profile, rbp_intervals *intervals);
/* Leaves the profile's start and duration only what is within the range. */
void rbp_coverage_cut(struct rbp_profile *profile, struct rbp_interval range);
/* How much of the profile's duration is within the range. */
int64_t rbp_coverage_within(const struct rbp_profile *profile, struct rbp_interval range);

/* From its start to its end, with any gaps. */
struct rbp_interval rbp_profile_interval(const struct rbp_profile *profile);
/* A recording that starts at this time or later comes after the interval, rather than running beside it. */
int64_t rbp_interval_sequel_ns(struct rbp_interval interval);
