#include "export/endpoint_metrics.h"

#include <string.h>

#include "base/text.h"
#include "export/prometheus.h"
#include "profile/names.h"
#include "profile/requests.h"
#include "profile/states.h"

/* In seconds. They are Prometheus's usual ones, with more for quick requests and for jobs. */
static const double bounds[] = { 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300 };

struct sums {
	uint64_t count, total_ns, queue_count, queue_ns, state_ns[RBP_STATES];
	uint64_t within[ARRAY_SIZE(bounds)]; /* the requests that took no longer than each bound */
};

struct endpoint {
	struct endpoint_key {
		char name[RBP_METRIC_LABEL_SIZE];
		enum rbp_request_kind kind;
	} key;
	uint64_t seen_ns;
	struct sums sums[RBP_COUNT_QUALITIES]; /* apart, so that no count passes for a better one */
};

static bool is_other(const struct endpoint_key *key)
{
	return strcmp(key->name, RBP_OTHER_ENDPOINTS) == 0;
}

static bool has_room(const struct rbp_endpoint_metrics *metrics, const struct rbp_metrics_cut *cut)
{
	uint32_t most_in_all = metrics->names < RBP_FEW_ENDPOINTS ? RBP_ENDPOINTS_IN_ALL : RBP_ENDPOINTS_IN_ALL / 2;

	return metrics->names < RBP_ENDPOINTS_PER_SERVICE && cut->names < most_in_all;
}

static void forget_idle_endpoints(struct rbp_endpoint_metrics *metrics, struct rbp_metrics_cut *cut)
{
	for (uint32_t i = metrics->endpoints.count; i--;) {
		const struct endpoint *endpoint = rbp_table_at(&metrics->endpoints, i);
		struct endpoint_key key = endpoint->key;

		if (is_other(&key) || cut->at_ns - endpoint->seen_ns <= RBP_METRICS_FORGET_NS)
			continue;
		rbp_table_remove(&metrics->endpoints, &key);
		metrics->names--;
		cut->names--;
	}
}

static struct endpoint *endpoint_for(struct rbp_endpoint_metrics *metrics, struct rbp_metrics_cut *cut,
				     const char *name, const struct rbp_endpoint_requests *requests)
{
	struct endpoint_key key = { .kind = requests->kind };

	memcpy(key.name, name, rbp_whole_characters(name, sizeof(key.name) - 1));
	bool is_new_name = !is_other(&key) && !rbp_table_find(&metrics->endpoints, &key);

	if (is_new_name && has_room(metrics, cut)) {
		metrics->names++;
		cut->names++;
	} else if (is_new_name) {
		key = (struct endpoint_key){ .name = RBP_OTHER_ENDPOINTS, .kind = requests->kind };
		metrics->overflow += requests->count;
	}
	return rbp_table_get(&metrics->endpoints, &key, NULL);
}

/* A stored bucket that a bound runs through goes to the side of its middle. */
static void add_requests(struct sums *sums, const struct rbp_endpoint_requests *requests)
{
	sums->count += requests->count;
	sums->total_ns += requests->total_ns;
	sums->queue_count += requests->queue_count;
	sums->queue_ns += requests->queue_ns;
	for (int state = 0; state < RBP_STATES; state++)
		sums->state_ns[state] += requests->state_ns[state];
	RBP_VEC_EACH(bucket, &requests->buckets)
		for (size_t i = 0; i < ARRAY_SIZE(bounds); i++)
			if ((double)bucket->latency_ns <= bounds[i] * RBP_SECOND)
				sums->within[i] += bucket->count;
}

/* A profile of only the slice's samples that count and time requests. */
static struct rbp_profile *counts_of(const struct rbp_slice *slice)
{
	struct rbp_profile *counts = rbp_profile_new();

	rbp_type_add(counts, RBP_TYPE_REQUESTS);
	rbp_type_add(counts, RBP_TYPE_REQUEST_TIME);
	rbp_type_add(counts, RBP_TYPE_QUEUE_TIME);
	rbp_slice_copy(counts, slice);
	return counts;
}

void rbp_endpoint_metrics_add(struct rbp_endpoint_metrics *metrics, const struct rbp_slice *slice,
			      struct rbp_metrics_cut *cut)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *counts = counts_of(slice);
	/* Those with the most time come first, and so get the last of the room. */
	RBP_CLEANUP(rbp_requests_free) rbp_requests all = rbp_requests_read(counts);

	if (!metrics->endpoints.entry_size)
		metrics->endpoints = RBP_TABLE(struct endpoint, key);
	if (!has_room(metrics, cut))
		forget_idle_endpoints(metrics, cut);
	RBP_VEC_EACH(requests, &all) {
		struct endpoint *endpoint =
			endpoint_for(metrics, cut, rbp_profile_text(counts, requests->name), requests);

		endpoint->seen_ns = cut->at_ns;
		add_requests(&endpoint->sums[cut->lost_requests ? RBP_COUNT_LOWER_BOUND : requests->quality], requests);
	}
}

void rbp_endpoint_metrics_clear(struct rbp_endpoint_metrics *metrics)
{
	rbp_table_clear(&metrics->endpoints);
	metrics->names = metrics->overflow = 0;
}

static void write_sum_and_count(const char *name, const char *labels, uint64_t ns, uint64_t count, FILE *out)
{
	fprintf(out, "%s_sum{%s}", name, labels);
	rbp_prometheus_seconds(out, ns);
	fprintf(out, "%s_count{%s}", name, labels);
	rbp_prometheus_count(out, count);
}

static void write_durations(const char *name, const char *labels, const struct sums *sums, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++) {
		fprintf(out, "%s_bucket{%s,le=\"%g\"}", name, labels, bounds[i]);
		rbp_prometheus_count(out, sums->within[i]);
	}
	fprintf(out, "%s_bucket{%s,le=\"+Inf\"}", name, labels);
	rbp_prometheus_count(out, sums->count);
	write_sum_and_count(name, labels, sums->total_ns, sums->count, out);
}

static void write_queue(const char *name, const char *labels, const struct sums *sums, FILE *out)
{
	if (sums->queue_count)
		write_sum_and_count(name, labels, sums->queue_ns, sums->queue_count, out);
}

static void write_states(const char *name, const char *labels, const struct sums *sums, FILE *out)
{
	for (int state = 0; state < RBP_STATES; state++) {
		if (!sums->state_ns[state])
			continue;
		fprintf(out, "%s{%s,state=\"%s\"}", name, labels, rbp_state_names[state]);
		rbp_prometheus_seconds(out, sums->state_ns[state]);
	}
}

static const struct family {
	const char *name, *type, *help;
	void (*write)(const char *name, const char *labels, const struct sums *sums, FILE *out); /* if by endpoint */
} families[RBP_ENDPOINT_FAMILIES] = {
	[RBP_FAMILY_DURATION] = { .name = "rbperf_request_duration_seconds",
				  .type = "histogram",
				  .help = "Requests and jobs that ended, without their time in a queue.",
				  .write = write_durations },
	[RBP_FAMILY_QUEUE] = { .name = "rbperf_request_queue_seconds",
			       .type = "summary",
			       .help = "The time that they waited before they began, where that could be seen.",
			       .write = write_queue },
	[RBP_FAMILY_STATES] = { .name = "rbperf_request_state_seconds_total",
				.type = "counter",
				.help = "Their durations, by the state of their thread.",
				.write = write_states },
	[RBP_FAMILY_OVERFLOW] = { .name = "rbperf_request_overflow_total",
				  .type = "counter",
				  .help = "Those under the endpoint " RBP_OTHER_ENDPOINTS
					  " because these metrics had no room for their name." },
};

void rbp_endpoint_family_begin(enum rbp_endpoint_family family, FILE *out)
{
	rbp_prometheus_family(out, families[family].name, families[family].type, families[family].help);
}

static void write_endpoint(const struct family *family, const struct endpoint *endpoint, const char *service, FILE *out)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_prometheus_label("endpoint", endpoint->key.name);

	for (enum rbp_count_quality quality = 0; quality < RBP_COUNT_QUALITIES; quality++) {
		if (!endpoint->sums[quality].count)
			continue;
		RBP_CLEANUP(rbp_free)
		char *labels = rbp_format("%s,%s,kind=\"%s\",count_is=\"%s\"", service, name,
					  rbp_request_noun(endpoint->key.kind),
					  quality == RBP_COUNT_EXACT ? "exact" : rbp_count_quality_names[quality]);

		family->write(family->name, labels, &endpoint->sums[quality], out);
	}
}

void rbp_endpoint_family_write(enum rbp_endpoint_family family, const struct rbp_endpoint_metrics *metrics,
			       const char *service, FILE *out)
{
	if (family != RBP_FAMILY_OVERFLOW) {
		RBP_TABLE_EACH(struct endpoint, endpoint, &metrics->endpoints)
			write_endpoint(&families[family], endpoint, service, out);
	} else if (metrics->endpoints.count) {
		fprintf(out, "%s{%s}", families[family].name, service);
		rbp_prometheus_count(out, metrics->overflow);
	}
}
