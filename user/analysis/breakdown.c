#include "analysis/breakdown.h"

/* A thread is idle throughout if it is busy for less than one part in this many of its time. */
#define IDLE_PARTS 100
/* A tracer stops a process for moments at a time. */
#define LEAST_STOP_NS (10 * (int64_t)RBP_MS)

struct thread {
	struct rbp_thread_key key;
	int64_t wall_ns, busy_ns, stopped_ns;
};

static struct rbp_group *get_group(struct rbp_breakdown *breakdown, enum rbp_group_kind kind, uint32_t name)
{
	struct rbp_group *group =
		rbp_table_get(&breakdown->groups, &(struct rbp_group_key){ .kind = kind, .name = name }, NULL);

	if (!group->name)
		group->name = rbp_profile_text(breakdown->profile, name);
	return group;
}

static struct rbp_group *get_serving_group(struct rbp_breakdown *breakdown, uint32_t name)
{
	struct rbp_pool_member member = rbp_thread_pool_of(&breakdown->pools, breakdown->profile, name);
	struct rbp_group *group = get_group(breakdown, RBP_GROUP_THREAD, member.leader);

	group->runs_requests = true;
	if (name != member.leader) {
		group->is_pool = true;
		group->name = member.pattern;
	}
	return group;
}

/* Threads go by name, since that is all that blame says of a victim. */
static uint32_t group_of(struct rbp_breakdown *breakdown, const struct rbp_sample *sample, uint32_t endpoint_key,
			 uint32_t thread_key)
{
	const struct rbp_profile *profile = breakdown->profile;
	uint32_t labels = sample->key.labels, endpoint = rbp_profile_label(profile, labels, endpoint_key).text;
	uint32_t thread = rbp_profile_label(profile, labels, thread_key).text;
	const struct rbp_group *group;

	if (endpoint)
		group = get_group(breakdown, RBP_GROUP_ENDPOINT, endpoint);
	else if (!rbp_habits_is_server(&breakdown->habits, rbp_named_key_of(&breakdown->keys, labels, thread_key)))
		group = get_group(breakdown, RBP_GROUP_THREAD, thread);
	else if (rbp_is_stackless(profile, sample->key.stack))
		group = get_group(breakdown, RBP_GROUP_STACKLESS, 0);
	else
		group = get_serving_group(breakdown, thread);
	return rbp_table_index(&breakdown->groups, group);
}

uint32_t rbp_breakdown_victim(struct rbp_breakdown *breakdown, const struct rbp_sample *sample)
{
	return group_of(breakdown, sample, breakdown->keys.victim_endpoint, breakdown->keys.victim_thread_name);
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
		rbp_state_times_add(&breakdown->idle, to.state, wall_ns);
		return;
	}
	rbp_state_times_add(&breakdown->busy, to.state, wall_ns);
	rbp_state_times_add(&group->busy, to.state, wall_ns);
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
		.pools = rbp_thread_pools_new(),
		.groups = RBP_TABLE(struct rbp_group, key),
	};

	if (!rbp_breakdown_has_states(&breakdown))
		return breakdown;
	rbp_habits_learn(&breakdown.habits, responsible);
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
		if (rbp_server_frame_of(responsible, sample->key.stack)->role == RBP_INTAKE_LOOP)
			((struct rbp_group *)rbp_table_at(&breakdown.groups, breakdown.samples[i].group))
				->takes_requests_in = true;
	}
	count_threads(&breakdown, &threads);
	return breakdown;
}

void rbp_breakdown_clear(struct rbp_breakdown *breakdown)
{
	rbp_table_clear(&breakdown->groups);
	rbp_habits_clear(&breakdown->habits);
	rbp_thread_pools_clear(&breakdown->pools);
	rbp_free(&breakdown->samples);
}
