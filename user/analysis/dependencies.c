#include "analysis/dependencies.h"

#include <math.h>

struct entry {
	uint32_t key;
	struct rbp_dependency_totals totals;
};

static void add_each(int64_t *sums, const int64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		rbp_value_add(&sums[i], values[i]);
}

static int64_t sum_of(const int64_t *values, size_t count)
{
	int64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		rbp_value_add(&sum, values[i]);
	return sum;
}

void rbp_dependency_totals_add(struct rbp_dependency_totals *sum, const struct rbp_calls_row *row)
{
	rbp_value_add(&sum->count[row->key.call.dependency], row->count);
	rbp_value_add(&sum->ns[row->key.call.dependency], row->ns);
	add_each(sum->state_ns, row->state_ns, RBP_STATES);
	sum->has_estimate |= row->key.quality == RBP_COUNT_ESTIMATE;
}

void rbp_dependency_totals_add_all(struct rbp_dependency_totals *sum, const struct rbp_dependency_totals *more)
{
	add_each(sum->count, more->count, RBP_DEPENDENCIES);
	add_each(sum->ns, more->ns, RBP_DEPENDENCIES);
	add_each(sum->state_ns, more->state_ns, RBP_STATES);
	sum->has_estimate |= more->has_estimate;
}

static void scale_each(int64_t *values, size_t count, double factor)
{
	for (size_t i = 0; factor < 1 && i < count; i++)
		values[i] = llround((double)values[i] * factor);
}

void rbp_dependency_totals_scale(struct rbp_dependency_totals *totals, double factor)
{
	scale_each(totals->count, RBP_DEPENDENCIES, factor);
	scale_each(totals->ns, RBP_DEPENDENCIES, factor);
	scale_each(totals->state_ns, RBP_STATES, factor);
}

struct rbp_dependency_totals rbp_dependency_totals_of(const struct rbp_kept_request *request)
{
	struct rbp_dependency_totals totals = { 0 };

	RBP_VEC_EACH(calls, &request->calls) {
		rbp_value_add(&totals.count[calls->call.dependency], calls->count);
		rbp_value_add(&totals.ns[calls->call.dependency], calls->ns);
	}
	return totals;
}

int64_t rbp_dependency_count(const struct rbp_dependency_totals *totals)
{
	return sum_of(totals->count, RBP_DEPENDENCIES);
}

int64_t rbp_dependency_time(const struct rbp_dependency_totals *totals)
{
	return sum_of(totals->ns, RBP_DEPENDENCIES);
}

static void add_row(struct rbp_table *table, uint32_t key, const struct rbp_calls_row *row)
{
	rbp_dependency_totals_add(&((struct entry *)rbp_table_get(table, &key, NULL))->totals, row);
}

struct rbp_table rbp_dependencies_by_endpoint(const rbp_calls_rows *calls)
{
	struct rbp_table table = RBP_TABLE(struct entry, key);

	RBP_VEC_EACH(row, calls)
		if (row->key.endpoint)
			add_row(&table, row->key.endpoint, row);
	return table;
}

void rbp_dependencies_add_waits(struct rbp_table *endpoints, const struct rbp_breakdown *breakdown)
{
	const struct rbp_profile *profile = breakdown->profile;
	uint32_t with_calls = endpoints->count, dependency_key = rbp_label_key(profile, RBP_LABEL_DEPENDENCY);

	for (uint32_t i = 0; breakdown->samples && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		struct rbp_attribution to = breakdown->samples[i];
		const struct rbp_group *group = rbp_group_at(breakdown, to.group);
		uint32_t dependency = rbp_profile_label(profile, sample->key.labels, dependency_key).text;
		int64_t ns = sample->values[breakdown->keys.wall];

		if (!dependency || ns <= 0 || to.activity == RBP_IDLE || group->key.kind != RBP_GROUP_ENDPOINT)
			continue;
		struct entry *entry = rbp_table_get(endpoints, &group->key.name, NULL);

		if (rbp_table_index(endpoints, entry) < with_calls)
			continue;
		rbp_value_add(&entry->totals.ns[rbp_dependency_named(rbp_profile_text(profile, dependency))], ns);
		rbp_value_add(&entry->totals.state_ns[to.state], ns);
	}
}

/* Its time is then in that endpoint's samples, and not in its thread's. */
static bool is_in_uncounted_request(const struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible,
				    uint32_t group, uint32_t stack)
{
	return rbp_group_at(breakdown, group)->runs_requests &&
	       rbp_habits_leads_to_endpoint(&breakdown->habits, breakdown->profile, responsible->frames[stack]);
}

struct rbp_table rbp_dependencies_by_thread(const rbp_calls_rows *calls, const bool *idle,
					    const struct rbp_breakdown *breakdown,
					    const struct rbp_responsible *responsible)
{
	struct thread {
		uint32_t name, group;
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table threads = RBP_TABLE(struct thread, name);
	const struct rbp_profile *profile = breakdown->profile;
	struct rbp_table table = RBP_TABLE(struct entry, key);
	uint32_t types = calls->count && breakdown->samples ? rbp_call_types(profile) : 0;

	for (uint32_t i = 0; types && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t group = breakdown->samples[i].group;

		if (!rbp_sample_has(sample, types) || rbp_group_at(breakdown, group)->key.kind != RBP_GROUP_THREAD)
			continue;
		uint32_t name = rbp_profile_label(profile, sample->key.labels, breakdown->keys.thread_name).text;

		((struct thread *)rbp_table_get(&threads, &name, NULL))->group = group;
	}
	for (size_t i = 0; i < calls->count; i++) {
		const struct rbp_calls_row *row = &calls->items[i];
		const struct thread *thread = rbp_table_find(&threads, &row->key.thread_name);

		if (thread && !row->key.endpoint && !idle[i] &&
		    !is_in_uncounted_request(breakdown, responsible, thread->group, row->key.call.stack))
			add_row(&table, thread->group, row);
	}
	return table;
}

const struct rbp_dependency_totals *rbp_dependencies_find(const struct rbp_table *table, uint32_t key)
{
	static const struct rbp_dependency_totals none;
	const struct entry *entry = rbp_table_find(table, &key);

	return entry ? &entry->totals : &none;
}

bool rbp_kept_calls_may_be_missing(const struct rbp_table *endpoints, const struct rbp_kept_request *request)
{
	return !request->calls.count && rbp_dependencies_find(endpoints, request->endpoint)->has_estimate;
}

/* Scales them down, if they add up to more. Returns their sum. */
static int64_t fit(int64_t *values, size_t count, int64_t most)
{
	int64_t sum = sum_of(values, count);

	for (size_t i = 0; sum > most && i < count; i++)
		values[i] = (int64_t)((__int128)values[i] * most / sum);
	return RBP_MIN(sum, most);
}

/*
 * Calls can have more of a state than the whole has: either may be an estimate, and a call's state may be unknown. The
 * excess comes out of `io`, where most calls wait, and then out of all states alike.
 */
struct rbp_time_parts rbp_time_parts_of(const struct rbp_state_times *whole, const struct rbp_dependency_totals *calls)
{
	struct rbp_time_parts parts = { 0 };
	int64_t total_ns = RBP_MAX(whole->total_ns, 0);

	add_each(parts.dependency_ns, calls->ns, RBP_DEPENDENCIES);
	int64_t left_ns = total_ns - fit(parts.dependency_ns, RBP_DEPENDENCIES, total_ns);

	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		parts.state_ns[state] = (int64_t)rbp_excess(whole->ns[state], calls->state_ns[state]);
	int64_t excess_ns = (int64_t)rbp_excess(sum_of(parts.state_ns, RBP_STATES), left_ns);

	parts.state_ns[RBP_IO] = (int64_t)rbp_excess(parts.state_ns[RBP_IO], excess_ns);
	fit(parts.state_ns, RBP_STATES, left_ns);
	return parts;
}
