#include "analysis/top_requests.h"

#include <string.h>

#include "analysis/dependencies.h"
#include "profile/statistics.h"

static struct rbp_top_latency row_of(const struct rbp_endpoint_requests *requests)
{
	return (struct rbp_top_latency){
		.name = requests->name,
		.kind = requests->kind,
		.quality = requests->quality,
		.queue_is_estimate = requests->queue_count < requests->count,
		.figures = { [RBP_TOP_REQUEST_TIME] = requests->total_ns,
			     [RBP_TOP_COUNT] = requests->count,
			     [RBP_TOP_P50] = rbp_requests_percentile(requests, 50),
			     [RBP_TOP_P99] = rbp_requests_percentile(requests, 99),
			     [RBP_TOP_QUEUE] =
				     requests->queue_count ? requests->queue_ns / requests->queue_count : -1 },
	};
}

/* Kinds are kept apart, since a percentile of requests and jobs together would describe neither. */
static void add_total(rbp_top_latencies *rows, const rbp_requests *all, enum rbp_request_kind kind, bool misses_some)
{
	struct rbp_endpoint_requests total = { .kind = kind,
					       .quality = misses_some ? RBP_COUNT_LOWER_BOUND : RBP_COUNT_EXACT };

	RBP_VEC_EACH(requests, all) {
		if (requests->kind != kind)
			continue;
		total.quality = RBP_MAX(total.quality, requests->quality);
		total.max_ns = RBP_MAX(total.max_ns, requests->max_ns);
		total.count += requests->count;
		total.total_ns += requests->total_ns;
		total.queue_count += requests->queue_count;
		total.queue_ns += requests->queue_ns;
		RBP_VEC_EACH(bucket, &requests->buckets)
			RBP_VEC_PUSH(&total.buckets, *bucket);
	}
	if (total.count) {
		RBP_VEC_SORT(&total.buckets, rbp_latencies_compare);
		RBP_VEC_PUSH(rows, row_of(&total));
		rows->items[rows->count - 1].is_total = true;
	}
	RBP_VEC_FREE(&total.buckets);
}

/* The totals must be among the rows. */
static void add_dependencies(rbp_top_latencies *rows, const struct rbp_profile *profile)
{
	rbp_calls_rows calls = rbp_calls_read(profile);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table endpoints = rbp_dependencies_by_endpoint(&calls);
	struct rbp_dependency_totals kinds[RBP_REQUEST_KINDS] = { 0 };

	RBP_VEC_EACH(row, rows)
		if (!row->is_total)
			rbp_dependency_totals_add_all(&kinds[row->kind], rbp_dependencies_find(&endpoints, row->name));
	RBP_VEC_EACH(row, rows) {
		const struct rbp_dependency_totals *own =
			row->is_total ? &kinds[row->kind] : rbp_dependencies_find(&endpoints, row->name);

		memcpy(row->dependency_ns, own->ns, sizeof(own->ns));
	}
	RBP_VEC_FREE(&calls);
}

struct ordering {
	const struct rbp_profile *profile;
	enum rbp_top_figure figure;
};

static int compare(const void *left, const void *right, void *context)
{
	const struct rbp_top_latency *a = left, *b = right;
	const struct ordering *by = context;

	if (a->is_total || b->is_total)
		return RBP_COMPARE(b->is_total, a->is_total) ?: RBP_COMPARE(a->kind, b->kind);
	return RBP_COMPARE(b->figures[by->figure], a->figures[by->figure])
		       ?: strcmp(rbp_profile_text(by->profile, a->name), rbp_profile_text(by->profile, b->name));
}

void rbp_top_requests_build(rbp_top_latencies *rows, const struct rbp_profile *profile, enum rbp_top_figure order)
{
	RBP_CLEANUP(rbp_requests_free) rbp_requests all = rbp_requests_read(profile);
	bool lost_some = rbp_stat_number(profile, RBP_STAT_LOST_REQUESTS);

	rows->count = 0;
	RBP_VEC_EACH(requests, &all) {
		/* A lost one could be any endpoint's. */
		if (lost_some)
			requests->quality = RBP_COUNT_LOWER_BOUND;
		RBP_VEC_PUSH(rows, row_of(requests));
	}
	/* Those on M:N threads are in no endpoint's count, so only a total can say that they are missing. */
	for (enum rbp_request_kind kind = 0; kind < RBP_REQUEST_KINDS; kind++)
		add_total(rows, &all, kind, rbp_requests_are_hidden_by(profile, "mn_threads"));
	add_dependencies(rows, profile);
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare,
			&(struct ordering){ .profile = profile, .figure = order });
}
