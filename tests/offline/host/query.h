/* Questions to a finished profile. For its statistics there is also rbp_stat_number(). */
#pragma once
#include "profile/statistics.h"

#define QUERY_LABELS 3

/* Samples that meet all the conditions that are set. */
struct query {
	const char *type;
	const char *under, *leaf; /* the name of any frame; of the innermost */
	const char *thread, *state; /* the labels thread_name and state */
	int pid;
	const char *labels[QUERY_LABELS]; /* "key=value", where a number is in decimal; "key=" for one that is absent */
	const struct rbp_profile *names; /* for a checkpoint's sheet: the profile that has its stacks */
};

/* Fails the test if the profile has no such type. */
int64_t query_sum(const struct rbp_profile *profile, struct query query);
/* The statistic process.PID.KEY, or "". */
const char *query_process(const struct rbp_profile *profile, int pid, const char *key);
/* Prints each sample and statistic. */
void query_print(const struct rbp_profile *profile);
void query_expect(const struct rbp_profile *profile, int64_t expected, struct query query, const char *file, int line);

/* SUM(profile, "wall", .thread = "worker", .state = "lock") */
#define SUM(profile, ...) query_sum(profile, (struct query){ .type = __VA_ARGS__ })
/* Prints the profile and fails the test unless that sum is as expected. */
#define EXPECT_SUM(profile, expected, ...) \
	query_expect(profile, (int64_t)(expected), (struct query){ .type = __VA_ARGS__ }, __FILE__, __LINE__)
