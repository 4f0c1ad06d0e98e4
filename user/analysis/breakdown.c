#include "analysis/breakdown.h"

/* A thread is idle throughout if it is busy for less than one part in this many of its time. */
#define IDLE_PARTS 100
/* A tracer stops a process for moments at a time. */
#define LEAST_STOP_NS (10 * (int64_t)RBP_MS)

struct thread {
	struct rbp_thread_key key;
	int64_t wall_ns, busy_ns, stopped_ns;
};

/* Threads go by name, since that is all that blame says of a victim. */
static struct rbp_group_key group_key_of(const struct rbp_breakdown *breakdown, const struct rbp_sample *sample,
					 uint32_t endpoint_key, uint32_t thread_key)
{
	const struct rbp_profile *profile = breakdown->profile;
	uint32_t labels = sample->key.labels, endpoint = rbp_profile_label(profile, labels, endpoint_key).text;

	if (endpoint)
		return (struct rbp_group_key){ .kind = RBP_GROUP_ENDPOINT, .name = endpoint };
	if (!rbp_habits_is_server(&breakdown->habits, rbp_named_key_of(&breakdown->keys, labels, thread_key)))
		return (struct rbp_group_key){ .kind = RBP_GROUP_THREAD,
					       .name = rbp_profile_label(profile, labels, thread_key).text };
	if (rbp_is_stackless(profile, sample->key.stack))
		return (struct rbp_group_key){ .kind = RBP_GROUP_STACKLESS };
	return (struct rbp_group_key){ .kind = RBP_GROUP_OUTSIDE };
}

static uint32_t group_of(struct rbp_breakdown *breakdown, const struct rbp_sample *sample, uint32_t endpoint_key,
			 uint32_t thread_key)
{
	struct rbp_group_key key = group_key_of(breakdown, sample, endpoint_key, thread_key);
	struct rbp_group *group = rbp_table_get(&breakdown->groups, &key, NULL);

	group->name = rbp_profile_text(breakdown->profile, key.name);
	return rbp_table_index(&breakdown->groups, group);
}

uint32_t rbp_breakdown_victim(struct rbp_breakdown *breakdown, const struct rbp_sample *sample)
{
	return group_of(breakdown, sample, breakdown->keys.victim_endpoint, breakdown->keys.victim_thread_name);
}

static void add_time(struct rbp_state_times *times, enum rbp_state state, int64_t ns)
{
	rbp_value_add(&times->total_ns, ns);
	rbp_value_add(&times->ns[state], ns);
}

static void add_sample(struct rbp_breakdown *breakdown, struct rbp_table *threads, const struct rbp_sample *sample,
		       struct rbp_attribution to)
{
	const struct rbp_label_keys *keys = &breakdown->keys;
	int64_t wall_ns = sample->values[keys->wall];

	if (wall_ns <= 0)
		return;
	struct rbp_thread_key key = rbp_thread_key_of(keys, sample->key.labels);
	key.process = rbp_process_key(breakdown->profile, sample->key.labels, breakdown->process_labels);
	struct thread *thread = rbp_table_get(threads, &key, NULL);
	struct rbp_group *group = rbp_table_at(&breakdown->groups, to.group);

	rbp_value_add(&thread->wall_ns, wall_ns);
	/* Threads without an id were summed by name. They were stopped side by side, so their sum is no duration. */
	if (to.state == RBP_STOPPED && rbp_profile_label(breakdown->profile, sample->key.labels, keys->thread_id).key)
		rbp_value_add(&thread->stopped_ns, wall_ns);
	if (to.activity == RBP_IDLE) {
		add_time(&breakdown->idle, to.state, wall_ns);
		return;
	}
	add_time(&breakdown->busy, to.state, wall_ns);
	add_time(&group->busy, to.state, wall_ns);
	rbp_value_add(&thread->busy_ns, wall_ns);
	if (to.activity == RBP_STANDBY)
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
	struct rbp_breakdown breakdown = {
		.profile = profile,
		.keys = rbp_label_keys_of(profile),
		.process_labels = rbp_process_labels(profile),
		.habits = rbp_habits_new(),
		.groups = RBP_TABLE(struct rbp_group, key),
	};

	if (!rbp_breakdown_has_states(&breakdown))
		return breakdown;
	rbp_habits_learn(&breakdown.habits, profile);
	RBP_CLEANUP(rbp_free) uint8_t *activities = rbp_activities_judge(&breakdown.habits, responsible);

	breakdown.samples = rbp_alloc(profile->samples.count, sizeof(*breakdown.samples));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		breakdown.samples[i] = (struct rbp_attribution){
			.group = group_of(&breakdown, sample, breakdown.keys.endpoint, breakdown.keys.thread_name),
			.state = rbp_state_of(&breakdown.keys, sample->key.labels),
			.activity = activities[i],
		};
		add_sample(&breakdown, &threads, sample, breakdown.samples[i]);
	}
	count_threads(&breakdown, &threads);
	return breakdown;
}

void rbp_breakdown_clear(struct rbp_breakdown *breakdown)
{
	rbp_table_clear(&breakdown->groups);
	rbp_habits_clear(&breakdown->habits);
	rbp_free(&breakdown->samples);
}
