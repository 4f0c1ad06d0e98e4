#include "analysis/story_choice.h"

#include "analysis/dependencies.h"
#include "analysis/percent.h"

struct shared {
	struct shared_key {
		uint32_t location, state;
	} key;
	struct rbp_shared_part sum;
	int64_t longest_ns; /* of the parts in it; the line's call is that one's */
	const struct rbp_chosen_request *latest;
	int64_t latest_ns; /* of that request */
};

struct endpoint {
	uint32_t name;
	const struct rbp_endpoint_requests *counts;
	int64_t kept; /* of the chosen */
};

static bool is_notable(int64_t ns, const struct rbp_chosen_request *request)
{
	return rbp_percent(ns, request->kept->duration_ns) >= RBP_SHARED_PERCENT;
}

static void add_shared(struct rbp_table *sums, const struct rbp_chosen_request *request,
		       const struct rbp_phase_part *part)
{
	struct shared *shared = rbp_table_get(sums, &(struct shared_key){ part->line.location, part->state }, NULL);

	if (part->ns > shared->longest_ns) {
		shared->longest_ns = part->ns;
		shared->sum.part.line = part->line;
		shared->sum.part.state = part->state;
		shared->sum.part.dependency = part->dependency;
	}
	rbp_value_add(&shared->sum.part.ns, part->ns);
	if (shared->latest != request) {
		shared->latest = request;
		shared->latest_ns = 0;
	}
	bool was_counted = is_notable(shared->latest_ns, request);

	rbp_value_add(&shared->latest_ns, part->ns);
	shared->sum.requests += !was_counted && is_notable(shared->latest_ns, request);
}

static int shared_order(const void *a, const void *b)
{
	return rbp_phase_part_order(&((const struct rbp_shared_part *)a)->part,
				    &((const struct rbp_shared_part *)b)->part);
}

static void find_shared(struct rbp_chosen_requests *chosen)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table sums = RBP_TABLE(struct shared, key);

	RBP_VEC_EACH(request, &chosen->list)
		RBP_VEC_EACH(phase, &request->phases.list)
			RBP_VEC_EACH(part, &phase->parts)
				if (part->has_stack)
					add_shared(&sums, request, part);
	RBP_TABLE_EACH(struct shared, shared, &sums)
		if (shared->sum.requests > 1)
			RBP_VEC_PUSH(&chosen->shared, shared->sum);
	RBP_VEC_SORT(&chosen->shared, shared_order);
}

/* The bucket that the limit is in may have requests on either side of it. Its middle decides, unless kept ones do. */
static void count_slow(struct rbp_chosen_requests *chosen, const struct endpoint *endpoint)
{
	int64_t limit_ns = chosen->choice.slower_than_ns, limit_bucket = rbp_latency_bucket(limit_ns);
	int64_t above = 0, unsure = 0;
	enum rbp_count_quality quality = endpoint->counts->quality;

	RBP_VEC_EACH(bucket, &endpoint->counts->buckets)
		if (bucket->latency_ns >= limit_bucket)
			rbp_value_add(bucket->latency_ns > limit_bucket ? &above : &unsure, bucket->count);
	if (limit_bucket > limit_ns)
		rbp_value_add(&above, unsure);
	if (unsure)
		quality = RBP_MAX(quality, RBP_COUNT_ESTIMATE);
	chosen->slow_quality = RBP_MAX(chosen->slow_quality, quality);
	rbp_value_add(&chosen->slow_count, RBP_MAX(above, endpoint->kept));
	rbp_value_add(&chosen->count, endpoint->counts->count);
	chosen->max_ns = RBP_MAX(chosen->max_ns, endpoint->counts->max_ns);
}

struct rbp_chosen_requests rbp_chosen_requests_of(const struct rbp_profile *profile, struct rbp_request_choice choice,
						  bool every_step)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table endpoints = RBP_TABLE(struct endpoint, name);
	rbp_calls_rows calls = rbp_calls_read(profile);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table dependencies = rbp_dependencies_by_endpoint(&calls);
	struct rbp_chosen_requests chosen = { .profile = profile,
					      .choice = choice,
					      .responsible = rbp_responsible_find(profile),
					      .kept = rbp_kept_read(profile),
					      .counts = rbp_requests_read(profile) };

	RBP_VEC_EACH(counts, &chosen.counts)
		((struct endpoint *)rbp_table_get(&endpoints, &counts->name, NULL))->counts = counts;
	RBP_VEC_EACH(kept, &chosen.kept) {
		struct endpoint *endpoint = rbp_table_get(&endpoints, &kept->endpoint, NULL);

		endpoint->kept++;
		rbp_value_add(&chosen.total_ns, kept->duration_ns);
		RBP_VEC_PUSH(&chosen.list, { .kept = kept,
					     .peers = endpoint->counts,
					     .phases = rbp_phases_of(&chosen.responsible, kept, every_step),
					     .calls = rbp_call_lines_of_kept(&chosen.responsible, kept),
					     .may_lack_calls = rbp_kept_calls_may_be_missing(&dependencies, kept) });
	}
	RBP_TABLE_EACH(struct endpoint, endpoint, &endpoints) {
		if (endpoint->counts) {
			count_slow(&chosen, endpoint);
			continue;
		}
		rbp_value_add(&chosen.slow_count, endpoint->kept);
		chosen.slow_quality = RBP_COUNT_LOWER_BOUND;
	}
	if (rbp_counts_are_partial(profile))
		chosen.slow_quality = RBP_COUNT_LOWER_BOUND;
	find_shared(&chosen);
	RBP_VEC_FREE(&calls);
	return chosen;
}

void rbp_chosen_requests_clear(struct rbp_chosen_requests *chosen)
{
	RBP_VEC_EACH(request, &chosen->list) {
		rbp_phases_clear(&request->phases);
		rbp_call_lines_free(&request->calls);
	}
	RBP_VEC_FREE(&chosen->list);
	RBP_VEC_FREE(&chosen->shared);
	rbp_requests_free(&chosen->counts);
	rbp_kept_free(&chosen->kept);
	rbp_responsible_clear(&chosen->responsible);
}
