/*
 * Threads spend most of their time waiting, and only some of those waits matter: a worker that waits for a request is
 * idle, while one that waits for the database is busy. The VM's state cannot tell the two apart. A known server's
 * frames can. Any other wait outside an endpoint is judged by who called it (a library's own loop, the application's
 * own loop, or a piece of work that a gem gave to the application), by the words in the names of the methods that wait,
 * and by its thread's habits.
 */
#include "analysis/idle.h"

#include <string.h>

#include "profile/waits.h"

static const char *const activity_names[] = { [RBP_BUSY] = "busy", [RBP_IDLE] = "idle", [RBP_STANDBY] = "standby" };

/* How a stack came to its innermost frames. A file's top level launches anything, and is no method. */
enum route {
	ROUTE_NONE,
	ROUTE_GEM,
	ROUTE_OWN, /* the application's outermost method was called by no gem */
	ROUTE_DISPATCHED, /* it was: a server or a pool gave it a piece of work */
};

/* Words in the names of methods. Each list ends in NULL. */
static const char *const pool_words[] = { "pop",  "shift",  "take", "deq",  "dequeue", "next", "receive", "consume",
					  "work", "worker", "job",  "task", "loop",    "run",  "idle",	  NULL };
static const char *const event_loop_words[] = { "select", "accept", "sysaccept", "run_machine", NULL };
static const char *const server_loop_words[] = { "start", "run", "serve", "loop", NULL };
static const char *const poll_words[] = { "select", "readable", "run_machine", NULL };
static const char *const accept_words[] = { "accept", "sysaccept", NULL };
static const char *const push_words[] = { "push", "enq", "<<", NULL };
static const char *const listen_words[] = { "subscribe", "psubscribe", "subscription", "listen", "notify",
					    "watch",	 "poll",       "consume",      "brpop",	 "blpop",
					    "blocking",	 "accept",     "event_loop",   NULL };
static const char *const own_listen_words[] = { "subscribe", "listen", "watch", "poll", NULL };
static const char *const run_words[] = { "run", NULL };
static const char *const select_words[] = { "select", NULL };

struct judge {
	const struct rbp_habits *habits;
	const struct rbp_profile *profile;
	const struct rbp_responsible *responsible;
	struct rbp_label_keys keys;
	struct rbp_table working; /* the processes with a thread that is not quiet */
	uint64_t workers; /* such threads; and one more if any quiet one but a main thread is busy with I/O */
	uint8_t *routes; /* for each stack */
	bool *blocks; /* likewise: a thread held a lock there that another waited for */
};

static uint8_t *find_routes(const struct rbp_responsible *responsible)
{
	const struct rbp_profile *profile = responsible->profile;
	uint8_t *routes = rbp_alloc(profile->stacks.count, sizeof(*routes));

	for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
		enum route route = routes[rbp_profile_stack_at(profile, stack)->parent];
		enum rbp_rank rank = rbp_leaf_rank(responsible, stack);

		if (route >= ROUTE_OWN || rank < RBP_RANK_GEM)
			routes[stack] = route;
		else if (rank == RBP_RANK_GEM)
			routes[stack] = ROUTE_GEM;
		else if (*rbp_profile_leaf_name(profile, stack) != '<')
			routes[stack] = route == ROUTE_GEM ? ROUTE_DISPATCHED : ROUTE_OWN;
	}
	return routes;
}

static bool *find_blocking_stacks(const struct rbp_profile *profile)
{
	bool *blocks = rbp_alloc(profile->stacks.count, sizeof(*blocks));
	int blame = rbp_type_index(profile, RBP_TYPE_LOCK_BLAME);

	for (uint32_t i = 0; blame >= 0 && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		blocks[sample->key.stack] |= sample->values[blame] > 0;
	}
	return blocks;
}

/* The part of the stack that ends in its last Ruby or C method, above any native frames. */
static uint32_t ruby_part(const struct rbp_profile *profile, uint32_t stack)
{
	while (stack && rbp_profile_location_at(profile, rbp_profile_stack_at(profile, stack)->location)->mapping)
		stack = rbp_profile_stack_at(profile, stack)->parent;
	return stack;
}

static bool has_any_word(const struct rbp_profile *profile, uint32_t stack, const char *const *words)
{
	for (; *words; words++)
		if (rbp_method_has_word(rbp_profile_leaf_name(profile, stack), *words))
			return true;
	return false;
}

static bool is_application(const struct judge *judge, uint32_t stack)
{
	return rbp_leaf_rank(judge->responsible, stack) == RBP_RANK_APP;
}

/* A ConditionVariable can be anything. A pool waits on it in its thread's own block, or in a method that says so. */
static bool condition_awaits_work(const struct rbp_profile *profile, uint32_t condition)
{
	uint32_t method = rbp_wait_method_of(profile, rbp_profile_stack_at(profile, condition)->parent);

	return !rbp_profile_stack_at(profile, method)->parent || has_any_word(profile, method, pool_words);
}

/* For a stack with no frame of the application. */
static bool library_awaits_work(const struct judge *judge, uint32_t stack, enum rbp_state state, bool serves)
{
	return serves || state == RBP_WAIT || has_any_word(judge->profile, stack, event_loop_words);
}

/* A server that the application started waits in the library's loop itself. A client waits in a method that reads. */
static bool started_server_awaits_work(const struct judge *judge, uint32_t stack)
{
	uint32_t own = judge->responsible->frames[stack], caller = rbp_profile_stack_at(judge->profile, stack)->parent;

	return own != stack && own != caller && has_any_word(judge->profile, caller, server_loop_words) &&
	       has_any_word(judge->profile, stack, poll_words);
}

static bool application_awaits_work(const struct judge *judge, uint32_t stack, enum rbp_state state, bool serves)
{
	const struct rbp_profile *profile = judge->profile;
	uint32_t own = judge->responsible->frames[stack], condition = rbp_wait_condition(profile, stack);
	bool is_own_call = own == rbp_profile_stack_at(profile, stack)->parent;

	if (judge->routes[stack] == ROUTE_DISPATCHED)
		return false;
	if (state == RBP_WAIT && condition && is_application(judge, rbp_profile_stack_at(profile, condition)->parent))
		return condition_awaits_work(profile, condition);
	if (state == RBP_WAIT)
		return !has_any_word(profile, stack, push_words);
	if (started_server_awaits_work(judge, stack))
		return true;
	/* The application's own server or job runner, in its loop. */
	return has_any_word(profile, stack, accept_words) ||
	       (serves && is_own_call && rbp_habits_leads_to_endpoint(judge->habits, profile, own));
}

static bool is_client_library(const struct judge *judge, uint32_t stack)
{
	return rbp_leaf_rank(judge->responsible, stack) == RBP_RANK_GEM ||
	       rbp_starts_with(rbp_profile_leaf_name(judge->profile, stack), "Net::");
}

/* Is this I/O that the application asked for, for an answer and not to listen? Counted calls settle a doubt. */
static bool calls_client(const struct judge *judge, uint32_t stack, bool has_counted_calls)
{
	const struct rbp_profile *profile = judge->profile;
	uint32_t own = judge->responsible->frames[stack];
	bool has_library = false, may_be_loop = has_any_word(profile, stack, select_words);

	for (uint32_t at = stack; at != own; at = rbp_profile_stack_at(profile, at)->parent) {
		if (has_any_word(profile, at, listen_words))
			return false;
		has_library |= is_client_library(judge, at);
		may_be_loop |= has_any_word(profile, at, run_words);
	}
	return !has_any_word(profile, own, own_listen_words) && (has_counted_calls || (has_library && !may_be_loop));
}

static const struct rbp_thread_habit *thread_of(const struct judge *judge, uint32_t labels)
{
	struct rbp_thread_key key = rbp_thread_key_of(&judge->keys, labels);

	return rbp_table_find(&judge->habits->threads, &key);
}

static bool is_main(const struct judge *judge, uint32_t labels)
{
	const struct rbp_profile *profile = judge->profile;
	int64_t id = rbp_profile_label(profile, labels, judge->keys.thread_id).number;

	return (id && id == rbp_profile_label(profile, labels, judge->keys.pid).number) ||
	       strcmp(rbp_profile_text(profile, rbp_profile_label(profile, labels, judge->keys.thread_name).text),
		      "main") == 0;
}

static bool is_idle(const struct judge *judge, const struct rbp_sample *sample, enum rbp_state state, bool quiet)
{
	uint32_t labels = sample->key.labels, stack = ruby_part(judge->profile, sample->key.stack);
	struct rbp_thread_key named = rbp_named_key_of(&judge->keys, labels, judge->keys.thread_name);
	bool serves = rbp_habits_is_server(judge->habits, named);

	if (state == RBP_UNKNOWN)
		return true;
	if (state == RBP_STOPPED)
		return quiet;
	if (judge->blocks[sample->key.stack] && state != RBP_WAIT)
		return false;
	if (!is_application(judge, judge->responsible->frames[stack]))
		return quiet || library_awaits_work(judge, stack, state, serves);
	if (application_awaits_work(judge, stack, state, serves))
		return true;
	/*
	 * A thread that hangs in one slow call is quiet too. So being quiet does not make a request or a client idle.
	 */
	if (state == RBP_IO && judge->routes[stack] == ROUTE_DISPATCHED)
		return false;
	if (state == RBP_IO && !rbp_thread_is_periodic(thread_of(judge, labels)) &&
	    calls_client(judge, stack, rbp_habits_is_client(judge->habits, named)))
		return false;
	/* Nor the main thread of a process where no other works, such as a script. */
	return quiet && (!is_main(judge, labels) || rbp_table_find(&judge->working, &named.process));
}

static bool is_in_server_loop(const struct rbp_responsible *responsible, uint32_t stack)
{
	return rbp_server_frame_is_loop(rbp_server_frame_of(responsible, stack)) &&
	       rbp_leaf_rank(responsible, responsible->frames[stack]) != RBP_RANK_APP;
}

/* Any other sample is busy. A tracer may give a server's polling an endpoint, which does not make it a request. */
static bool is_wait_outside_request(const struct rbp_label_keys *keys, const struct rbp_responsible *responsible,
				    const struct rbp_sample *sample)
{
	if (sample->values[keys->wall] <= 0 || rbp_state_is_active(rbp_state_of(keys, sample->key.labels)) ||
	    rbp_server_frame_is_in_request(rbp_server_frame_of(responsible, sample->key.stack)))
		return false;
	return !rbp_profile_label(keys->profile, sample->key.labels, keys->endpoint).text ||
	       is_in_server_loop(responsible, sample->key.stack);
}

static enum rbp_activity activity_of(const struct judge *judge, const struct rbp_sample *sample, uint32_t label_key)
{
	const struct rbp_profile *profile = judge->profile;
	uint32_t labels = sample->key.labels, given = rbp_profile_label(profile, labels, label_key).text;

	for (size_t activity = 0; given && activity < ARRAY_SIZE(activity_names); activity++)
		if (strcmp(rbp_profile_text(profile, given), activity_names[activity]) == 0)
			return activity;
	struct rbp_thread_key key = rbp_thread_key_of(&judge->keys, labels);
	bool quiet = rbp_thread_is_quiet(rbp_table_find(&judge->habits->threads, &key));
	enum rbp_state state = rbp_state_of(&judge->keys, labels);

	if (state != RBP_STOPPED && is_in_server_loop(judge->responsible, sample->key.stack))
		return RBP_IDLE;
	if (!is_idle(judge, sample, state, quiet))
		return RBP_BUSY;
	if (!is_main(judge, labels) || !rbp_table_find(&judge->habits->launched, &key.process))
		return RBP_IDLE;
	uint64_t other_workers = judge->workers - (quiet ? 0 : 1);

	return other_workers ? RBP_STANDBY : RBP_BUSY;
}

static bool has_quiet_worker(const struct judge *judge)
{
	for (uint32_t i = 0; judge->keys.wall >= 0 && i < judge->profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(judge->profile, i);
		uint32_t labels = sample->key.labels;

		if (rbp_state_of(&judge->keys, labels) == RBP_IO &&
		    is_wait_outside_request(&judge->keys, judge->responsible, sample) && !is_main(judge, labels) &&
		    rbp_thread_is_quiet(thread_of(judge, labels)) && !is_idle(judge, sample, RBP_IO, true))
			return true;
	}
	return false;
}

static struct judge judge_new(const struct rbp_habits *habits, const struct rbp_responsible *responsible)
{
	struct judge judge = {
		.habits = habits,
		.profile = responsible->profile,
		.responsible = responsible,
		.keys = rbp_label_keys_of(responsible->profile),
		.working = RBP_SET(uint64_t),
		.routes = find_routes(responsible),
		.blocks = find_blocking_stacks(responsible->profile),
	};

	RBP_TABLE_EACH(struct rbp_thread_habit, thread, &habits->threads) {
		if (rbp_thread_is_quiet(thread))
			continue;
		rbp_table_get(&judge.working, &thread->key.process, NULL);
		judge.workers++;
	}
	judge.workers += habits->launched.count && has_quiet_worker(&judge);
	return judge;
}

static void judge_clear(struct judge *judge)
{
	rbp_table_clear(&judge->working);
	rbp_free(&judge->routes);
	rbp_free(&judge->blocks);
}

uint8_t *rbp_activities_judge(const struct rbp_habits *habits, const struct rbp_responsible *responsible)
{
	RBP_CLEANUP(judge_clear) struct judge judge = judge_new(habits, responsible);
	uint8_t *activities = rbp_alloc(judge.profile->samples.count, sizeof(*activities));
	uint32_t label_key = rbp_label_key(judge.profile, RBP_LABEL_ACTIVITY);

	for (uint32_t i = 0; judge.keys.wall >= 0 && i < judge.profile->samples.count; i++)
		if (is_wait_outside_request(&judge.keys, responsible, rbp_profile_sample_at(judge.profile, i)))
			activities[i] = activity_of(&judge, rbp_profile_sample_at(judge.profile, i), label_key);
	return activities;
}

struct labeller {
	struct rbp_label_keys keys;
	const struct rbp_responsible *responsible;
	const uint8_t *activities; /* that of the next sample first */
};

static bool label_activity(struct rbp_profile *profile, const struct rbp_sample *sample, struct rbp_sample_key *key,
			   void *context)
{
	struct labeller *labeller = context;
	enum rbp_activity activity = *labeller->activities++;

	if (!is_wait_outside_request(&labeller->keys, labeller->responsible, sample) ||
	    rbp_label_find(profile, key->labels, RBP_LABEL_ACTIVITY))
		return true;
	struct rbp_labels labels = rbp_labels_of(profile, key->labels);

	rbp_label_add_text(profile, &labels, RBP_LABEL_ACTIVITY, activity_names[activity]);
	key->labels = rbp_profile_labels(profile, &labels);
	return true;
}

void rbp_activities_label(const struct rbp_habits *habits, struct rbp_profile *profile)
{
	struct rbp_label_keys keys = rbp_label_keys_of(profile);

	if (keys.wall < 0)
		return;
	RBP_CLEANUP(rbp_responsible_clear) struct rbp_responsible responsible = rbp_responsible_find(profile);
	RBP_CLEANUP(rbp_free) uint8_t *activities = rbp_activities_judge(habits, &responsible);

	rbp_samples_edit(profile, label_activity,
			 &(struct labeller){ .keys = keys, .responsible = &responsible, .activities = activities });
}
