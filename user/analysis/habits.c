#include "analysis/habits.h"

#include <string.h>

#include "profile/statistics.h"

/* A thread is quiet if it works for less than one part in this many of its time. */
#define QUIET_PARTS 100
/* And periodic if it is awake for less than one part in this many. */
#define PERIODIC_PARTS 10

struct client {
	struct rbp_thread_key key;
	int64_t io_ns, call_ns;
};

struct rbp_habits rbp_habits_new(void)
{
	return (struct rbp_habits){
		.threads = RBP_TABLE(struct rbp_thread_habit, key),
		.servers = RBP_SET(struct rbp_thread_key),
		.clients = RBP_TABLE(struct client, key),
		.endpoint_callers = RBP_SET(uint64_t),
		.launched = RBP_SET(int64_t),
	};
}

void rbp_habits_clear(struct rbp_habits *habits)
{
	rbp_table_clear(&habits->threads);
	rbp_table_clear(&habits->servers);
	rbp_table_clear(&habits->clients);
	rbp_table_clear(&habits->endpoint_callers);
	rbp_table_clear(&habits->launched);
}

/* How long a thread waits for a CPU or the GVL depends on the others, and says nothing of how much it has to do. */
static bool shows_work(enum rbp_state state)
{
	return rbp_state_is_active(state) && state != RBP_RUNNABLE && state != RBP_GVL_WAIT;
}

/* The same in every profile, as ids are not. */
static uint64_t leaf_hash(const struct rbp_profile *profile, uint32_t stack)
{
	const struct rbp_function *function = rbp_profile_function_at(profile, rbp_profile_leaf(profile, stack));

	return rbp_string_hash(profile, function->name) * 31 + rbp_string_hash(profile, function->file);
}

/* `in_endpoint` says for each stack whether a sample there is in one. It is spread to their callers. */
static void learn_endpoint_callers(struct rbp_habits *habits, const struct rbp_profile *profile, bool *in_endpoint)
{
	RBP_CLEANUP(rbp_free) bool *noted = rbp_alloc(profile->functions.count, sizeof(*noted));

	for (uint32_t stack = profile->stacks.count; stack-- > 1;) {
		if (!in_endpoint[stack])
			continue;
		in_endpoint[rbp_profile_stack_at(profile, stack)->parent] = true;
		if (!noted[rbp_profile_leaf(profile, stack)])
			rbp_table_get(&habits->endpoint_callers, &(uint64_t){ leaf_hash(profile, stack) }, NULL);
		noted[rbp_profile_leaf(profile, stack)] = true;
	}
}

bool rbp_operation_awaits_work(const char *operation)
{
	static const char *const commands[] = { "BLMOVE",     "BLMPOP",	    "BLPOP",	 "BRPOP",  "BRPOPLPUSH",
						"BZMPOP",     "BZPOPMAX",   "BZPOPMIN",	 "LISTEN", "MONITOR",
						"PSUBSCRIBE", "SSUBSCRIBE", "SUBSCRIBE", "XREAD",  "XREADGROUP" };
	size_t length = strcspn(operation, " ");

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strlen(commands[i]) == length && strncmp(operation, commands[i], length) == 0)
			return true;
	return false;
}

static void learn_clients(struct rbp_habits *habits, const struct rbp_label_keys *keys)
{
	const struct rbp_profile *profile = keys->profile;
	int call_time = rbp_type_index(profile, RBP_TYPE_CALL_TIME);
	uint32_t operation_key = rbp_label_key(profile, RBP_LABEL_OPERATION);

	for (uint32_t i = 0; call_time >= 0 && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t labels = sample->key.labels,
			 operation = rbp_profile_label(profile, labels, operation_key).text;

		if (rbp_state_of(keys, labels) != RBP_IO || rbp_profile_label(profile, labels, keys->endpoint).text)
			continue;
		struct rbp_thread_key named = rbp_named_key_of(keys, labels, keys->thread_name);
		struct client *client = rbp_table_get(&habits->clients, &named, NULL);

		rbp_value_add(&client->io_ns, sample->values[keys->wall]);
		if (sample->values[call_time] > 0 && !rbp_operation_awaits_work(rbp_profile_text(profile, operation)))
			rbp_value_add(&client->call_ns, sample->values[call_time]);
	}
}

void rbp_habits_learn(struct rbp_habits *habits, const struct rbp_responsible *responsible)
{
	const struct rbp_profile *profile = responsible->profile;
	struct rbp_label_keys keys = rbp_label_keys_of(profile);

	if (keys.wall < 0)
		return;
	RBP_CLEANUP(rbp_free) bool *endpoint_stacks = rbp_alloc(profile->stacks.count, sizeof(*endpoint_stacks));

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		uint32_t labels = sample->key.labels;
		enum rbp_state state = rbp_state_of(&keys, labels);
		bool in_endpoint = rbp_profile_label(profile, labels, keys.endpoint).text;
		const struct rbp_server_frame *server_frame = rbp_server_frame_of(responsible, sample->key.stack);

		if (sample->values[keys.wall] <= 0 || state == RBP_STOPPED)
			continue;
		struct rbp_thread_key key = rbp_thread_key_of(&keys, labels);
		struct rbp_thread_habit *thread = rbp_table_get(&habits->threads, &key, NULL);

		rbp_value_add(&thread->wall_ns, sample->values[keys.wall]);
		if (state == RBP_SLEEP)
			rbp_value_add(&thread->asleep_ns, sample->values[keys.wall]);
		if (in_endpoint || rbp_server_frame_is_in_request(server_frame) || shows_work(state))
			rbp_value_add(&thread->working_ns, sample->values[keys.wall]);
		endpoint_stacks[sample->key.stack] |= in_endpoint;
		if (!in_endpoint && !rbp_server_frame_is_of_worker(server_frame))
			continue;
		struct rbp_thread_key named = rbp_named_key_of(&keys, labels, keys.thread_name);

		rbp_table_get(&habits->servers, &named, NULL);
	}
	learn_endpoint_callers(habits, profile, endpoint_stacks);
	learn_clients(habits, &keys);
	RBP_STAT_EACH(launched, profile, RBP_STAT_PROCESS_LAUNCHED)
		if (launched->number)
			rbp_table_get(&habits->launched, &launched->process.pid, NULL);
}

bool rbp_thread_is_quiet(const struct rbp_thread_habit *thread)
{
	return !thread || thread->working_ns <= thread->wall_ns / QUIET_PARTS;
}

bool rbp_thread_is_periodic(const struct rbp_thread_habit *thread)
{
	return thread && thread->wall_ns - thread->asleep_ns < thread->wall_ns / PERIODIC_PARTS;
}

bool rbp_habits_is_client(const struct rbp_habits *habits, struct rbp_thread_key named)
{
	const struct client *client = rbp_table_find(&habits->clients, &named);

	return client && client->call_ns > RBP_MAX(client->io_ns, 0) / 2;
}

bool rbp_habits_is_server(const struct rbp_habits *habits, struct rbp_thread_key named)
{
	return rbp_table_find(&habits->servers, &named);
}

bool rbp_habits_leads_to_endpoint(const struct rbp_habits *habits, const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_table_find(&habits->endpoint_callers, &(uint64_t){ leaf_hash(profile, stack) });
}
