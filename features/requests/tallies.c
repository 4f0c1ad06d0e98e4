#include "features/requests/tallies.h"

#include "profile/states.h"

struct endpoint_key {
	struct rbp_request_names names;
	uint32_t kind;
};

struct bucket {
	struct bucket_key {
		int64_t latency_ns;
		struct endpoint_key endpoint;
		uint16_t quality, has_queue;
	} key;
	int64_t count, queue_ns;
};

struct times {
	struct endpoint_key key;
	int64_t state_ns[RBP_STATES];
};

struct rbp_tallies rbp_tallies_new(void)
{
	return (struct rbp_tallies){ .buckets = RBP_TABLE(struct bucket, key), .times = RBP_TABLE(struct times, key) };
}

void rbp_tallies_add(struct rbp_tallies *tallies, const struct rbp_finished *request)
{
	struct bucket_key key = { .latency_ns = rbp_latency_bucket(request->duration_ns),
				  .endpoint = { request->names, request->kind },
				  .quality = request->quality,
				  .has_queue = request->queue_ns >= 0 };
	struct bucket *bucket = rbp_table_get(&tallies->buckets, &key, NULL);
	struct times *times = rbp_table_get(&tallies->times, &key.endpoint, NULL);

	bucket->count += request->weight;
	for (uint32_t i = 0; key.has_queue && i < request->weight; i++)
		rbp_value_add(&bucket->queue_ns, request->queue_ns);
	for (int state = 0; state < RBP_STATES; state++)
		rbp_value_add(&times->state_ns[state], request->weight * request->state_ns[state]);
}

static struct rbp_labels labels_of(const struct endpoint_key *key, const struct rbp_sink *sink)
{
	uint32_t endpoint = rbp_roots_endpoint(sink->roots, sink->family, key->names);
	struct rbp_labels labels = { .count = 0 };

	rbp_label_add_number(sink->to, &labels, RBP_LABEL_PID, sink->pid);
	rbp_label_add_text(sink->to, &labels, RBP_LABEL_ENDPOINT, rbp_profile_text(sink->names, endpoint));
	return labels;
}

static enum rbp_count_quality quality_of(const struct bucket_key *key, const struct rbp_sink *sink)
{
	bool lacks_unsampled =
		key->endpoint.names.root && rbp_roots_differ(sink->roots, sink->family, key->endpoint.names.own);

	return lacks_unsampled || (key->endpoint.kind == RBP_JOB && sink->misses_jobs) ? RBP_COUNT_LOWER_BOUND
										       : key->quality;
}

void rbp_tallies_write(struct rbp_tallies *tallies, const struct rbp_sink *sink)
{
	RBP_TABLE_EACH(struct bucket, bucket, &tallies->buckets) {
		struct rbp_labels labels = labels_of(&bucket->key.endpoint, sink);
		uint32_t stack = rbp_request_stack(sink->names, bucket->key.endpoint.kind);

		rbp_label_add_number(sink->to, &labels, RBP_LABEL_LATENCY_NS, bucket->key.latency_ns);
		rbp_label_add_text(sink->to, &labels, RBP_LABEL_COUNT_IS,
				   rbp_count_quality_names[quality_of(&bucket->key, sink)]);
		rbp_label_add_text(sink->to, &labels, RBP_LABEL_QUEUE_IS,
				   bucket->key.has_queue ? "" : RBP_QUEUE_UNKNOWN);
		rbp_sample_add(sink->to, stack, &labels, RBP_TYPE_REQUESTS, bucket->count);
		rbp_sample_add(sink->to, stack, &labels, RBP_TYPE_QUEUE_TIME, bucket->queue_ns);
	}
	RBP_TABLE_EACH(struct times, times, &tallies->times) {
		for (int state = 0; state < RBP_STATES; state++) {
			if (!times->state_ns[state])
				continue;
			struct rbp_labels labels = labels_of(&times->key, sink);

			rbp_label_add_text(sink->to, &labels, RBP_LABEL_STATE, rbp_state_names[state]);
			rbp_sample_add(sink->to, rbp_request_stack(sink->names, times->key.kind), &labels,
				       RBP_TYPE_REQUEST_TIME, times->state_ns[state]);
		}
	}
	rbp_tallies_clear(tallies);
}

void rbp_tallies_clear(struct rbp_tallies *tallies)
{
	rbp_table_clear(&tallies->buckets);
	rbp_table_clear(&tallies->times);
}
