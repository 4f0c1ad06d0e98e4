/* The rates and latencies that `rbperf top` shows. */
#pragma once
#include "profile/calls.h"
#include "profile/requests.h"

enum rbp_top_figure {
	RBP_TOP_REQUEST_TIME,
	RBP_TOP_COUNT,
	RBP_TOP_P50,
	RBP_TOP_P99,
	RBP_TOP_QUEUE, /* the mean; negative if it is known for none */
	RBP_TOP_FIGURES,
};

struct rbp_top_latency {
	uint32_t name; /* a string of the profile */
	bool is_total; /* of all endpoints of its kind */
	enum rbp_request_kind kind;
	enum rbp_count_quality quality;
	bool queue_is_estimate; /* it is not known for all */
	int64_t figures[RBP_TOP_FIGURES]; /* all but the count in nanoseconds */
	int64_t dependency_ns[RBP_DEPENDENCIES];
};

typedef RBP_VEC(struct rbp_top_latency) rbp_top_latencies;

/* Replaces the rows: a total for each kind that the profile has, then its endpoints, the largest by `order` first. */
void rbp_top_requests_build(rbp_top_latencies *rows, const struct rbp_profile *profile, enum rbp_top_figure order);
