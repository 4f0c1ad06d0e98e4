#include "profile/requests.h"

#include <math.h>
#include <string.h>

#include "profile/names.h"
#include "profile/states.h"
#include "profile/statistics.h"

#define BUCKETS_PER_DOUBLING 32
#define LONGEST_NS (1ULL << 62)

const char *const rbp_count_quality_names[RBP_COUNT_QUALITIES] = {
	[RBP_COUNT_EXACT] = "",
	[RBP_COUNT_ESTIMATE] = "estimate",
	[RBP_COUNT_LOWER_BOUND] = "lower_bound",
};

static const char *const frames[RBP_REQUEST_KINDS] = {
	[RBP_WEB_REQUEST] = RBP_FRAME_REQUEST,
	[RBP_JOB] = RBP_FRAME_JOB,
	[RBP_CALL] = RBP_FRAME_CALL,
};

enum rbp_count_quality rbp_count_quality_of(const struct rbp_profile *profile, uint32_t labels)
{
	for (enum rbp_count_quality quality = RBP_COUNT_ESTIMATE; quality < RBP_COUNT_QUALITIES; quality++)
		if (strcmp(rbp_label_text(profile, labels, RBP_LABEL_COUNT_IS), rbp_count_quality_names[quality]) == 0)
			return quality;
	return RBP_COUNT_EXACT;
}

void rbp_request_types_add(struct rbp_profile *profile)
{
	for (enum rbp_type_id type = RBP_TYPE_REQUESTS; type <= RBP_TYPE_CALL_TIME; type++)
		rbp_type_add(profile, type);
}

static uint32_t types_between(const struct rbp_profile *profile, enum rbp_type_id first, enum rbp_type_id last)
{
	uint32_t types = 0;

	for (enum rbp_type_id type = first; type <= last; type++) {
		int index = rbp_type_index(profile, type);

		types |= index < 0 ? 0 : 1U << index;
	}
	return types;
}

uint32_t rbp_request_types(const struct rbp_profile *profile)
{
	return rbp_count_types(profile) | rbp_kept_types(profile);
}

uint32_t rbp_count_types(const struct rbp_profile *profile)
{
	return types_between(profile, RBP_TYPE_REQUESTS, RBP_TYPE_QUEUE_TIME);
}

uint32_t rbp_kept_types(const struct rbp_profile *profile)
{
	return types_between(profile, RBP_TYPE_KEPT_REQUESTS, RBP_TYPE_KEPT_CALLS);
}

bool rbp_counts_are_partial(const struct rbp_profile *profile)
{
	RBP_STAT_EACH(type, profile, RBP_STAT_PARTIAL_TYPE)
		if (rbp_sample_type_named(type->text) == RBP_TYPE_REQUESTS)
			return true;
	return rbp_stat_number(profile, RBP_STAT_UNCOUNTED_INPUTS);
}

bool rbp_requests_are_hidden_by(const struct rbp_profile *profile, const char *reason)
{
	RBP_STAT_EACH(stat, profile, RBP_STAT_PROCESS_REQUESTS_UNSEEN)
		if (strcmp(stat->text, reason) == 0)
			return true;
	return false;
}

const char *rbp_request_noun(enum rbp_request_kind kind)
{
	static const char *const nouns[RBP_REQUEST_KINDS] = {
		[RBP_WEB_REQUEST] = "request",
		[RBP_JOB] = "job",
		[RBP_CALL] = "call",
	};

	return nouns[kind];
}

uint32_t rbp_request_stack(struct rbp_profile *profile, enum rbp_request_kind kind)
{
	return rbp_profile_push_name(profile, 0, frames[kind]);
}

enum rbp_request_kind rbp_request_kind_of(const struct rbp_profile *profile, uint32_t stack)
{
	/* A report may have added the endpoint as a second frame. */
	stack = rbp_profile_stack_at(profile, stack)->parent ?: stack;
	for (enum rbp_request_kind kind = 0; stack && kind < RBP_REQUEST_KINDS; kind++)
		if (strcmp(rbp_profile_leaf_name(profile, stack), frames[kind]) == 0)
			return kind;
	return RBP_WEB_REQUEST;
}

int64_t rbp_latency_bucket(uint64_t ns)
{
	double bucket = floor(BUCKETS_PER_DOUBLING * log2((double)RBP_MIN(RBP_MAX(ns, 1), LONGEST_NS)));

	return llround(exp2((bucket + 0.5) / BUCKETS_PER_DOUBLING));
}

static void add_counts(struct rbp_endpoint_requests *to, const struct rbp_profile *profile,
		       const struct rbp_sample *sample)
{
	int64_t count = rbp_sample_value(profile, sample, RBP_TYPE_REQUESTS);
	uint32_t labels = sample->key.labels;

	if (count <= 0)
		return;
	to->kind = rbp_request_kind_of(profile, sample->key.stack);
	rbp_value_add(&to->count, count);
	RBP_VEC_PUSH(&to->buckets, { RBP_MAX(rbp_label_number(profile, labels, RBP_LABEL_LATENCY_NS), 0), count });
	to->quality = RBP_MAX(to->quality, rbp_count_quality_of(profile, labels));
	if (!rbp_label_find(profile, labels, RBP_LABEL_QUEUE_IS)) {
		rbp_value_add(&to->queue_count, count);
		rbp_value_add(&to->queue_ns, RBP_MAX(rbp_sample_value(profile, sample, RBP_TYPE_QUEUE_TIME), 0));
	}
}

static void add_sample(struct rbp_endpoint_requests *to, const struct rbp_profile *profile,
		       const struct rbp_sample *sample)
{
	int64_t ns = rbp_sample_value(profile, sample, RBP_TYPE_REQUEST_TIME);
	uint32_t labels = sample->key.labels;

	add_counts(to, profile, sample);
	if (ns > 0) {
		rbp_value_add(&to->total_ns, ns);
		rbp_value_add(&to->state_ns[rbp_state_named(rbp_label_text(profile, labels, RBP_LABEL_STATE))], ns);
	}
	if (rbp_sample_value(profile, sample, RBP_TYPE_KEPT_REQUESTS) > 0)
		to->max_ns = RBP_MAX(to->max_ns, rbp_label_number(profile, labels, RBP_LABEL_LATENCY_NS));
}

int rbp_latencies_compare(const void *a, const void *b)
{
	return RBP_COMPARE(((const struct rbp_latencies *)a)->latency_ns,
			   ((const struct rbp_latencies *)b)->latency_ns);
}

/* Sorts the buckets, and makes one of those that several processes have. */
static void sort_buckets(struct rbp_endpoint_requests *requests)
{
	struct rbp_latencies *buckets = requests->buckets.items, *last = buckets;

	qsort(buckets, requests->buckets.count, sizeof(*buckets), rbp_latencies_compare);
	for (size_t i = 1; i < requests->buckets.count; i++)
		if (buckets[i].latency_ns == last->latency_ns)
			rbp_value_add(&last->count, buckets[i].count);
		else
			*++last = buckets[i];
	requests->buckets.count = last - buckets + 1;
	if (rbp_latency_bucket(requests->max_ns) != last->latency_ns)
		requests->max_ns = last->latency_ns;
}

static int by_time(const void *a, const void *b, void *profile)
{
	const struct rbp_endpoint_requests *first = a, *second = b;

	return RBP_COMPARE(second->total_ns, first->total_ns)
		       ?: strcmp(rbp_profile_text(profile, first->name), rbp_profile_text(profile, second->name));
}

rbp_requests rbp_requests_read(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table endpoints = RBP_TABLE(struct rbp_endpoint_requests, name);
	uint32_t types = rbp_request_types(profile), key = rbp_label_key(profile, RBP_LABEL_ENDPOINT);
	bool is_partial = rbp_counts_are_partial(profile);
	rbp_requests requests = { 0 };

	for (uint32_t i = 0; types && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (!rbp_sample_has(sample, types))
			continue;
		uint32_t name = rbp_profile_label(profile, sample->key.labels, key).text;

		add_sample(rbp_table_get(&endpoints, &name, NULL), profile, sample);
	}
	RBP_TABLE_EACH(struct rbp_endpoint_requests, endpoint, &endpoints) {
		if (!endpoint->buckets.count)
			continue;
		sort_buckets(endpoint);
		if (is_partial)
			endpoint->quality = RBP_COUNT_LOWER_BOUND;
		RBP_VEC_PUSH(&requests, *endpoint);
	}
	if (requests.count)
		qsort_r(requests.items, requests.count, sizeof(*requests.items), by_time, (void *)profile);
	return requests;
}

void rbp_requests_free(rbp_requests *requests)
{
	RBP_VEC_EACH(endpoint, requests)
		RBP_VEC_FREE(&endpoint->buckets);
	RBP_VEC_FREE(requests);
}

int64_t rbp_requests_percentile(const struct rbp_endpoint_requests *requests, double percent)
{
	double left = ceil((double)requests->count * percent / 100);

	/* The last bucket's middle can be above the longest duration. */
	RBP_VEC_EACH(bucket, &requests->buckets) {
		left -= (double)bucket->count;
		if (left <= 0)
			return RBP_MIN(bucket->latency_ns, requests->max_ns);
	}
	return requests->max_ns;
}
