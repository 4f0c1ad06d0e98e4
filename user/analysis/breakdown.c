#include "analysis/breakdown.h"

/* A thread is idle throughout if it is busy for less than one part in this many of its time. */
#define IDLE_PARTS 100
/* A tracer stops a process for moments at a time. */
#define LEAST_STOP_NS (10 * (int64_t)RBP_MS)

struct thread {
	struct rbp_thread_key key;
	int64_t wall_ns, busy_ns, stopped_ns;
};

/* By name, since that is all that blame says of a victim. */
static uint32_t party_of(struct rbp_breakdown *breakdown, const struct rbp_sample *sample, uint32_t endpoint_key,
			 uint32_t thread_key)
{
	const struct rbp_profile *profile = breakdown->profile;
	uint32_t labels = sample->key.labels;
	struct rbp_party_key key = { RBP_PARTY_ENDPOINT, rbp_profile_label(profile, labels, endpoint_key).text };

	if (!key.name) {
		struct rbp_thread_key named = rbp_named_key_of(&breakdown->keys, labels, thread_key);

		if (rbp_table_find(&breakdown->habits.servers, &named))
			key.kind =
				rbp_is_stackless(profile, sample->key.stack) ? RBP_PARTY_STACKLESS : RBP_PARTY_OUTSIDE;
		else
			key = (struct rbp_party_key){ RBP_PARTY_THREAD,
						      rbp_profile_label(profile, labels, thread_key).text };
	}
	return rbp_table_index(&breakdown->parties, rbp_table_get(&breakdown->parties, &key, NULL));
}

uint32_t rbp_breakdown_victim(struct rbp_breakdown *breakdown, const struct rbp_sample *sample)
{
	return party_of(breakdown, sample, breakdown->keys.victim_endpoint, breakdown->keys.victim_thread_name);
}

static void attribute(struct rbp_breakdown *breakdown, struct rbp_table *threads, uint32_t index,
		      enum rbp_activity activity)
{
	const struct rbp_label_keys *keys = &breakdown->keys;
	const struct rbp_sample *sample = rbp_profile_sample_at(breakdown->profile, index);
	struct rbp_attribution *to = &breakdown->samples[index];
	int64_t wall_ns = sample->values[keys->wall];

	*to = (struct rbp_attribution){ party_of(breakdown, sample, keys->endpoint, keys->thread_name),
					rbp_state_of(keys, sample->key.labels), activity };
	if (wall_ns <= 0)
		return;
	struct rbp_thread_key key = rbp_thread_key_of(keys, sample->key.labels);
	key.process = rbp_process_key(breakdown->profile, sample->key.labels, breakdown->process_labels);
	struct thread *thread = rbp_table_get(threads, &key, NULL);
	struct rbp_party *party = rbp_table_at(&breakdown->parties, to->party);
	bool busy = activity != RBP_IDLE;

	rbp_value_add(&thread->wall_ns, wall_ns);
	/* Threads that were summed were stopped side by side. */
	if (to->state == RBP_STOPPED && rbp_profile_label(breakdown->profile, sample->key.labels, keys->thread_id).key)
		rbp_value_add(&thread->stopped_ns, wall_ns);
	rbp_value_add(busy ? &breakdown->busy_ns : &breakdown->idle_ns, wall_ns);
	rbp_value_add(&(busy ? breakdown->busy : breakdown->idle)[to->state], wall_ns);
	if (!busy)
		return;
	rbp_value_add(&thread->busy_ns, wall_ns);
	rbp_value_add(&party->busy_ns, wall_ns);
	rbp_value_add(&party->states[to->state], wall_ns);
	if (activity == RBP_STANDBY)
		rbp_value_add(&breakdown->standby_ns, wall_ns);
}

static void count_threads(struct rbp_breakdown *breakdown, const struct rbp_table *threads)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table stopped = RBP_SET(uint64_t);

	RBP_TABLE_EACH(struct thread, thread, threads) {
		breakdown->idle_threads += thread->busy_ns <= thread->wall_ns / IDLE_PARTS;
		breakdown->stopped_ns = RBP_MAX(breakdown->stopped_ns, thread->stopped_ns);
		if (thread->stopped_ns >= LEAST_STOP_NS)
			rbp_table_get(&stopped, &thread->key.process, NULL);
	}
	breakdown->threads = threads->count;
	breakdown->stopped_processes = stopped.count;
}

struct rbp_breakdown rbp_breakdown_new(const struct rbp_responsible *responsible)
{
	const struct rbp_profile *profile = responsible->profile;
	RBP_CLEANUP(rbp_table_clear) struct rbp_table threads = RBP_TABLE(struct thread, key);
	struct rbp_breakdown breakdown = { profile, rbp_label_keys_of(profile), rbp_process_labels(profile),
					   rbp_habits_new(), .parties = RBP_TABLE(struct rbp_party, key) };

	if (breakdown.keys.wall < 0)
		return breakdown;
	rbp_habits_learn(&breakdown.habits, profile);
	RBP_CLEANUP(rbp_free) uint8_t *activities = rbp_activities_judge(&breakdown.habits, responsible);

	breakdown.samples = rbp_alloc(profile->samples.count, sizeof(*breakdown.samples));
	for (uint32_t i = 0; i < profile->samples.count; i++)
		attribute(&breakdown, &threads, i, activities[i]);
	count_threads(&breakdown, &threads);
	return breakdown;
}

void rbp_breakdown_clear(struct rbp_breakdown *breakdown)
{
	rbp_table_clear(&breakdown->parties);
	rbp_habits_clear(&breakdown->habits);
	rbp_free(&breakdown->samples);
}
