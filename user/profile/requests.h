/*
 * The counts and times of requests, as a profile stores them. In code, "request" also stands for a job and for a call
 * of an --endpoint-frame. kept.h has the few that keep their stacks.
 *
 * Durations are a histogram: one sample for each bucket, whose label is the bucket's middle. So profiles merge by
 * adding their samples, and a reader needs no table of buckets.
 */
#pragma once
#include "abi/threads.h"
#include "base/vec.h"
#include "profile/profile.h"

enum rbp_request_kind {
	RBP_WEB_REQUEST,
	RBP_JOB,
	RBP_CALL,
	RBP_REQUEST_KINDS,
};

/* From the best to the worst. */
enum rbp_count_quality {
	RBP_COUNT_EXACT,
	RBP_COUNT_ESTIMATE, /* the cost limit had only some counted, each for several */
	RBP_COUNT_LOWER_BOUND, /* short ones can have passed unseen, or the counts are partial */
	RBP_COUNT_QUALITIES,
};

/* The values of RBP_LABEL_COUNT_IS; "" for an exact count. */
extern const char *const rbp_count_quality_names[RBP_COUNT_QUALITIES];
enum rbp_count_quality rbp_count_quality_of(const struct rbp_profile *profile, uint32_t labels);
/* That of RBP_LABEL_QUEUE_IS. */
#define RBP_QUEUE_UNKNOWN "unknown"

/* Adds every sample type of this file, of kept.h and of calls.h. */
void rbp_request_types_add(struct rbp_profile *profile);
/* Those of the first two that the profile has, with a bit for each index. */
uint32_t rbp_request_types(const struct rbp_profile *profile);
/* Likewise only those that count all requests; and only those of kept requests. */
uint32_t rbp_count_types(const struct rbp_profile *profile);
uint32_t rbp_kept_types(const struct rbp_profile *profile);
/* Whether the counts cover only some of the profile's time: some of its inputs had none, or lost them to a filter. */
bool rbp_counts_are_partial(const struct rbp_profile *profile);
/* Whether any process has this value of RBP_STAT_PROCESS_REQUESTS_UNSEEN. */
bool rbp_requests_are_hidden_by(const struct rbp_profile *profile, const char *reason);

/* "request", "job" or "call". */
const char *rbp_request_noun(enum rbp_request_kind kind);
/* The stack of the samples that count this kind, and the kind that such a stack stands for. */
uint32_t rbp_request_stack(struct rbp_profile *profile, enum rbp_request_kind kind);
enum rbp_request_kind rbp_request_kind_of(const struct rbp_profile *profile, uint32_t stack);

/* The middle of the bucket of this duration, which is within 1.1% of it. */
int64_t rbp_latency_bucket(uint64_t ns);

/* One bucket. */
struct rbp_latencies {
	int64_t latency_ns, count;
};

/* For qsort(): the shortest first. */
int rbp_latencies_compare(const void *a, const void *b);

/* All the requests of one name. */
struct rbp_endpoint_requests {
	uint32_t name; /* a string of the profile */
	enum rbp_request_kind kind;
	enum rbp_count_quality quality;
	int64_t count, total_ns, state_ns[RBP_STATES];
	int64_t queue_ns, queue_count; /* of those whose time in a queue is known */
	int64_t max_ns; /* exact if the slowest was kept; else the middle of its bucket */
	RBP_VEC(struct rbp_latencies) buckets; /* the shortest first */
};

typedef RBP_VEC(struct rbp_endpoint_requests) rbp_requests;

/* Of all the profile's processes together, the most time first. */
rbp_requests rbp_requests_read(const struct rbp_profile *profile);
void rbp_requests_free(rbp_requests *requests);
/* The least duration that this percentage of them do not exceed. */
int64_t rbp_requests_percentile(const struct rbp_endpoint_requests *requests, double percent);
