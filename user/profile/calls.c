#include "profile/calls.h"

#include <string.h>

#include "profile/requests.h"
#include "profile/states.h"
#include "profile/statistics.h"

#define EXACT_REPEATS 16
#define MOST_REPEATS (1U << 30)

const char *const rbp_dependency_names[RBP_DEPENDENCIES] = {
	[RBP_POSTGRES] = "postgres",   [RBP_MYSQL] = "mysql", [RBP_SQLITE] = "sqlite",		[RBP_REDIS] = "redis",
	[RBP_MEMCACHED] = "memcached", [RBP_HTTP] = "http",   [RBP_OTHER_DEPENDENCY] = "other",
};

enum rbp_dependency rbp_dependency_named(const char *name)
{
	enum rbp_dependency dependency = 0;

	while (dependency < RBP_OTHER_DEPENDENCY && strcmp(rbp_dependency_names[dependency], name) != 0)
		dependency++;
	return dependency;
}

uint32_t rbp_call_repeats(uint64_t round_trips)
{
	uint32_t repeats = RBP_MIN(round_trips, (uint64_t)MOST_REPEATS), step = 1;

	while (repeats / step > EXACT_REPEATS)
		step *= 2;
	return (repeats + step / 2) / step * step;
}

int64_t rbp_call_length(int64_t ns)
{
	return ns < (int64_t)RBP_MS ? 0 : (int64_t)RBP_MS << (63 - __builtin_clzll(ns / RBP_MS));
}

uint32_t rbp_call_types(const struct rbp_profile *profile)
{
	int calls = rbp_type_index(profile, RBP_TYPE_CALLS), time = rbp_type_index(profile, RBP_TYPE_CALL_TIME);

	return (calls < 0 ? 0 : 1U << calls) | (time < 0 ? 0 : 1U << time);
}

bool rbp_calls_are_partial(const struct rbp_profile *profile)
{
	RBP_STAT_EACH(type, profile, RBP_STAT_PARTIAL_TYPE)
		if (rbp_sample_type_named(type->text) == RBP_TYPE_CALLS)
			return true;
	return rbp_stat_number(profile, RBP_STAT_INPUTS_WITHOUT_CALLS);
}

void rbp_call_labels(struct rbp_profile *to, const struct rbp_profile *names, const struct rbp_call *call,
		     struct rbp_labels *labels)
{
	rbp_label_add_text(to, labels, RBP_LABEL_DEPENDENCY, rbp_dependency_names[call->dependency]);
	rbp_label_add_text(to, labels, RBP_LABEL_PEER, rbp_profile_text(names, call->peer));
	rbp_label_add_text(to, labels, RBP_LABEL_OPERATION, rbp_profile_text(names, call->operation));
	rbp_label_add_text(to, labels, RBP_LABEL_STATEMENT, rbp_profile_text(names, call->statement));
	if (call->batch > 1)
		rbp_label_add_number(to, labels, RBP_LABEL_BATCH, call->batch);
}

void rbp_calls_write(struct rbp_profile *to, const struct rbp_profile *names, const struct rbp_calls_row *row)
{
	const struct rbp_calls_key *key = &row->key;
	struct rbp_labels shared = { .count = 0 }, labels;

	rbp_label_add_number(to, &shared, RBP_LABEL_PID, row->pid);
	rbp_label_add_text(to, &shared, RBP_LABEL_ENDPOINT, rbp_profile_text(names, key->endpoint));
	rbp_label_add_text(to, &shared, RBP_LABEL_THREAD_NAME, rbp_profile_text(names, key->thread_name));
	rbp_label_add_text(to, &shared, RBP_LABEL_COUNT_IS, rbp_count_quality_names[key->quality]);
	rbp_call_labels(to, names, &key->call, &shared);
	if (key->repeats)
		rbp_label_add_number(to, &shared, RBP_LABEL_REPEATS, key->repeats);
	if (key->each_ns)
		rbp_label_add_number(to, &shared, RBP_LABEL_CALL_NS, key->each_ns);
	labels = shared;
	if (row->count)
		rbp_sample_add(to, key->call.stack, &labels, RBP_TYPE_CALLS, row->count);
	for (int state = 0; state < RBP_STATES; state++) {
		if (!row->state_ns[state])
			continue;
		labels = shared;
		rbp_label_add_text(to, &labels, RBP_LABEL_STATE, rbp_state_names[state]);
		rbp_sample_add(to, key->call.stack, &labels, RBP_TYPE_CALL_TIME, row->state_ns[state]);
	}
}

/* A file can have any number there. */
static uint32_t small_number(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id)
{
	return RBP_MIN(RBP_MAX(rbp_label_number(profile, labels, id), 0), MOST_REPEATS);
}

struct rbp_call rbp_call_of(const struct rbp_profile *profile, const struct rbp_sample *sample)
{
	uint32_t labels = sample->key.labels;

	return (struct rbp_call){ .stack = sample->key.stack,
				  .dependency =
					  rbp_dependency_named(rbp_label_text(profile, labels, RBP_LABEL_DEPENDENCY)),
				  .peer = rbp_label_string(profile, labels, RBP_LABEL_PEER),
				  .operation = rbp_label_string(profile, labels, RBP_LABEL_OPERATION),
				  .statement = rbp_label_string(profile, labels, RBP_LABEL_STATEMENT),
				  .batch = small_number(profile, labels, RBP_LABEL_BATCH) ?: 1 };
}

static struct rbp_calls_key key_of(const struct rbp_profile *profile, const struct rbp_sample *sample)
{
	uint32_t labels = sample->key.labels;

	return (struct rbp_calls_key){ .call = rbp_call_of(profile, sample),
				       .endpoint = rbp_label_string(profile, labels, RBP_LABEL_ENDPOINT),
				       .thread_name = rbp_label_string(profile, labels, RBP_LABEL_THREAD_NAME),
				       .repeats = small_number(profile, labels, RBP_LABEL_REPEATS),
				       .quality = rbp_count_quality_of(profile, labels),
				       .each_ns = RBP_MAX(rbp_label_number(profile, labels, RBP_LABEL_CALL_NS), 0) };
}

struct place {
	struct place_key {
		struct rbp_calls_key calls;
		int64_t pid;
	} key;
};

rbp_calls_rows rbp_calls_read(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table places = RBP_TABLE(struct place, key);
	uint32_t types = rbp_call_types(profile);
	rbp_calls_rows rows = { 0 };

	for (uint32_t i = 0; types && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t labels = sample->key.labels;

		if (!rbp_sample_has(sample, types))
			continue;
		struct place_key key = { key_of(profile, sample), rbp_label_number(profile, labels, RBP_LABEL_PID) };
		size_t index = rbp_table_index(&places, rbp_table_get(&places, &key, NULL));
		int64_t ns = RBP_MAX(rbp_sample_value(profile, sample, RBP_TYPE_CALL_TIME), 0);

		if (index >= rows.count)
			RBP_VEC_PUSH(&rows, { .key = key.calls, .pid = key.pid });
		struct rbp_calls_row *row = &rows.items[index];

		rbp_value_add(&row->count, RBP_MAX(rbp_sample_value(profile, sample, RBP_TYPE_CALLS), 0));
		rbp_value_add(&row->ns, ns);
		rbp_value_add(&row->state_ns[rbp_state_named(rbp_label_text(profile, labels, RBP_LABEL_STATE))], ns);
	}
	return rows;
}
