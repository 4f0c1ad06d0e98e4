/*
 * How many requests made an endpoint's calls. A request that runs past an end of the recording is not counted, but its
 * calls are. Where requests are few, to divide by their count would overstate what each one makes.
 */
#pragma once
#include "profile/calls.h"
#include "profile/requests.h"

struct rbp_call_makers {
	uint32_t endpoint; /* a string of the profile */
	int64_t counted; /* above 0 */
	int64_t seen; /* those, and the others that the calls give away */
	double calls; /* at most, of the counted ones; only after rbp_call_makers_count_calls() */
};

/* Of struct rbp_call_makers, for each endpoint whose count is no mere lower bound. The caller clears it. */
struct rbp_table rbp_call_makers_of(const rbp_calls_rows *calls, const rbp_requests *requests);

/* Sets each one's `calls`. `row_calls` gets each row's part of those, unless it is NULL. */
void rbp_call_makers_count_calls(struct rbp_table *table, const rbp_calls_rows *calls, double *row_calls);

/* The whole number between `counted` and `seen` that is nearest to an estimate. */
int64_t rbp_call_makers_nearest(const struct rbp_call_makers *makers, double estimate);
