#include "analysis/findings/call_costs.h"

#include <string.h>

#include "analysis/findings/call_owners.h"
#include "analysis/percent.h"
#include "analysis/place.h"
#include "analysis/tails.h"

/* What `wall` has at a line. */
struct wall_time {
	struct rbp_state_times in_client, in_calls; /* the latter is `call_time`, a part of the former */
};

struct like_index {
	struct like_key {
		uint32_t cost, dependency, operation, statement;
	} key;
	size_t index;
	const struct rbp_kept_request *request; /* the last that had any, */
	int64_t trips; /* and its round trips so far */
};

struct client {
	uint64_t cost, library;
};

struct gatherer {
	const struct rbp_analysis *analysis;
	struct rbp_table costs; /* the result, which outlives it */
	struct rbp_table likes, clients;
	struct rbp_call_owners owners;
	struct wall_time *times; /* for each cost, of which there are no more than rows */
	int64_t *whole_ns; /* for each group */
	bool *makes_calls; /* for each location */
	uint64_t *libraries; /* likewise; 0 until it is needed */
};

static void gatherer_clear(struct gatherer *gatherer)
{
	rbp_table_clear(&gatherer->likes);
	rbp_table_clear(&gatherer->clients);
	rbp_call_owners_clear(&gatherer->owners);
	free(gatherer->times);
	free(gatherer->whole_ns);
	free(gatherer->makes_calls);
	free(gatherer->libraries);
}

static int64_t own_time(const int64_t ns[RBP_STATES])
{
	int64_t sum = 0;

	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		rbp_value_add(&sum, rbp_state_is_own(state) ? ns[state] : 0);
	return sum;
}

/* A server works on while its caller waits for a core or the GVL. SQLite runs in the caller's thread, and does not. */
static int64_t dependency_time(const struct rbp_calls_row *row)
{
	return row->key.call.dependency == RBP_SQLITE ? own_time(row->state_ns) : row->ns;
}

void rbp_call_sum_add(struct rbp_call_sum *sum, const struct rbp_calls_row *row)
{
	rbp_value_add(&sum->trips, row->count / row->key.call.batch);
	rbp_value_add(&sum->ns, dependency_time(row));
	sum->is_estimate |= row->key.quality == RBP_COUNT_ESTIMATE;
}

/* Stands for the gem that a frame is in; or for its file, if that is in no gem. */
static uint64_t library_of(struct gatherer *gatherer, uint32_t frame)
{
	static const char *const gem_folders[] = { "/gems/", "/vendor_ruby/" };
	uint32_t location = rbp_profile_stack_at(gatherer->analysis->profile, frame)->location;

	if (gatherer->libraries[location])
		return gatherer->libraries[location];
	const char *file = rbp_place_of(gatherer->analysis->profile, location).file, *gem = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(gem_folders); i++)
		for (const char *at = strstr(file, gem_folders[i]); at; at = strstr(at + 1, gem_folders[i]))
			gem = at + strlen(gem_folders[i]);
	gatherer->libraries[location] = gem ? rbp_hash(gem, strcspn(gem, "/.")) : rbp_hash(file, strlen(file));
	return gatherer->libraries[location];
}

/* The innermost frame with source that the line called; or else the leaf. */
static uint32_t client_frame(const struct rbp_responsible *responsible, uint32_t stack)
{
	for (uint32_t at = stack; at && at != responsible->frames[stack];
	     at = rbp_profile_stack_at(responsible->profile, at)->parent)
		if (rbp_leaf_rank(responsible, at) != RBP_RANK_NO_SOURCE)
			return at;
	return stack;
}

static struct like_key like_key_of(const struct gatherer *gatherer, const struct rbp_call_cost *cost,
				   const struct rbp_call *call)
{
	return (struct like_key){ .cost = rbp_table_index(&gatherer->costs, cost),
				  .dependency = call->dependency,
				  .operation = call->operation,
				  .statement = call->statement };
}

static void add_to_likes(struct gatherer *gatherer, struct rbp_call_cost *cost, const struct rbp_calls_row *row)
{
	struct like_key key = like_key_of(gatherer, cost, &row->key.call);
	bool is_new;
	struct like_index *like = rbp_table_get(&gatherer->likes, &key, &is_new);

	if (is_new) {
		like->index = cost->likes.count;
		RBP_VEC_PUSH(&cost->likes, { .sum = { 0 } });
	}
	RBP_VEC_PUSH(&cost->likes.items[like->index].rows, row);
	rbp_call_sum_add(&cost->likes.items[like->index].sum, row);
}

static void add_row(struct gatherer *gatherer, const struct rbp_calls_row *row)
{
	const struct rbp_analysis *analysis = gatherer->analysis;
	const struct rbp_group *group = rbp_call_owner(&gatherer->owners, &row->key);
	uint32_t stack = row->key.call.stack;

	if (!group || !stack || row->count < row->key.call.batch)
		return;
	struct rbp_call_cost_key key = { .location = rbp_app_line_of(&analysis->responsible, stack).location,
					 .group = rbp_table_index(&analysis->breakdown.groups, group) };
	struct rbp_call_cost *cost = rbp_table_get(&gatherer->costs, &key, NULL);
	struct client client = { .cost = rbp_table_index(&gatherer->costs, cost),
				 .library = library_of(gatherer, client_frame(&analysis->responsible, stack)) };

	cost->group = group;
	cost->requests = rbp_counted_requests(&gatherer->owners, row->key.endpoint);
	cost->is_of_script = (cost->is_of_script || !cost->sum.trips) && rbp_call_is_of_script(&gatherer->owners, row);
	add_to_likes(gatherer, cost, row);
	rbp_call_sum_add(&cost->sum, row);
	rbp_state_times_add_all(&gatherer->times[client.cost].in_calls, row->state_ns);
	rbp_value_add(&gatherer->whole_ns[key.group], dependency_time(row) - own_time(row->state_ns));
	rbp_table_get(&gatherer->clients, &client, NULL);
	gatherer->makes_calls[rbp_profile_stack_at(analysis->profile, analysis->responsible.frames[stack])->location] =
		true;
}

/* The cost of the stack's line in this group; or NULL. */
static struct rbp_call_cost *cost_at(const struct gatherer *gatherer, uint32_t stack, uint32_t group)
{
	const struct rbp_responsible *responsible = &gatherer->analysis->responsible;

	if (!gatherer->makes_calls[rbp_profile_stack_at(responsible->profile, responsible->frames[stack])->location])
		return NULL;
	return rbp_table_find(&gatherer->costs,
			      &(struct rbp_call_cost_key){ .location = rbp_app_line_of(responsible, stack).location,
							   .group = group });
}

static void add_kept(struct gatherer *gatherer, const struct rbp_kept_request *request)
{
	const struct rbp_breakdown *breakdown = &gatherer->analysis->breakdown;
	const struct rbp_group *group = rbp_endpoint_group(breakdown, request->endpoint);

	RBP_VEC_EACH(calls, &request->calls) {
		struct rbp_call_cost *cost =
			group ? cost_at(gatherer, calls->call.stack, rbp_table_index(&breakdown->groups, group)) : NULL;

		if (!cost)
			continue;
		struct like_key key = like_key_of(gatherer, cost, &calls->call);
		struct like_index *like = rbp_table_find(&gatherer->likes, &key);

		if (!like)
			continue;
		if (like->request != request)
			like->trips = 0;
		like->request = request;
		rbp_value_add(&like->trips, calls->count / calls->call.batch);
		cost->likes.items[like->index].most_kept =
			RBP_MAX(cost->likes.items[like->index].most_kept, like->trips);
	}
}

/* A line such as `render json: posts` does much besides its calls. */
static bool is_in_client(struct gatherer *gatherer, uint32_t cost, uint32_t stack)
{
	const struct rbp_responsible *responsible = &gatherer->analysis->responsible;

	for (uint32_t at = stack; at && at != responsible->frames[stack];
	     at = rbp_profile_stack_at(responsible->profile, at)->parent)
		if (rbp_table_find(&gatherer->clients,
				   &(struct client){ .cost = cost, .library = library_of(gatherer, at) }))
			return true;
	return false;
}

static void add_sample(struct gatherer *gatherer, uint32_t stack, struct rbp_attribution to, int64_t ns)
{
	const struct rbp_call_cost *cost = cost_at(gatherer, stack, to.group);
	uint32_t index = cost ? rbp_table_index(&gatherer->costs, cost) : 0;

	if (rbp_state_is_own(to.state))
		rbp_value_add(&gatherer->whole_ns[to.group], ns);
	if (cost && is_in_client(gatherer, index, stack))
		rbp_state_times_add(&gatherer->times[index].in_client, to.state, ns);
}

static int64_t time_beside_calls(const struct wall_time *time, enum rbp_state state)
{
	return RBP_MAX(time->in_client.ns[state] - time->in_calls.ns[state], 0);
}

static void set_times(struct gatherer *gatherer)
{
	RBP_TABLE_EACH(struct rbp_call_cost, cost, &gatherer->costs) {
		const struct wall_time *time = &gatherer->times[rbp_table_index(&gatherer->costs, cost)];

		cost->client_ns = RBP_MAX(own_time(time->in_client.ns) - own_time(time->in_calls.ns), 0);
		cost->client_cpu_ns = RBP_MIN(time_beside_calls(time, RBP_RUNNING), cost->client_ns);
		cost->gvl_wait_ns = time_beside_calls(time, RBP_GVL_WAIT);
		cost->whole_ns = gatherer->whole_ns[cost->key.group];
	}
}

struct rbp_table rbp_call_costs_of(const struct rbp_analysis *analysis)
{
	const struct rbp_profile *profile = analysis->profile;
	const struct rbp_breakdown *breakdown = &analysis->breakdown;

	if (!analysis->calls.count || !rbp_breakdown_has_states(breakdown))
		return RBP_TABLE(struct rbp_call_cost, key);
	RBP_CLEANUP(gatherer_clear)
	struct gatherer gatherer = { .analysis = analysis,
				     .costs = RBP_TABLE(struct rbp_call_cost, key),
				     .likes = RBP_TABLE(struct like_index, key),
				     .clients = RBP_SET(struct client),
				     .owners = rbp_call_owners_new(analysis),
				     .times = rbp_alloc(analysis->calls.count, sizeof(struct wall_time)),
				     .whole_ns = rbp_alloc(breakdown->groups.count, sizeof(int64_t)),
				     .makes_calls = rbp_alloc(profile->locations.count, sizeof(bool)),
				     .libraries = rbp_alloc(profile->locations.count, sizeof(uint64_t)) };

	for (size_t i = 0; i < analysis->calls.count; i++)
		if (!analysis->idle_calls[i])
			add_row(&gatherer, &analysis->calls.items[i]);
	RBP_VEC_EACH(request, &analysis->kept)
		add_kept(&gatherer, request);
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		int64_t ns = sample->values[breakdown->keys.wall];
		struct rbp_attribution to = breakdown->samples[i];

		if (ns <= 0)
			continue;
		add_sample(&gatherer, sample->key.stack, to, ns);
		const struct rbp_group *threads = rbp_sample_second_owner(&gatherer.owners, sample);

		if (!threads)
			continue;
		to.group = rbp_table_index(&breakdown->groups, threads);
		add_sample(&gatherer, sample->key.stack, to, ns);
	}
	set_times(&gatherer);
	return gatherer.costs;
}

void rbp_call_costs_clear(struct rbp_table *costs)
{
	RBP_TABLE_EACH(struct rbp_call_cost, cost, costs) {
		RBP_VEC_EACH(like, &cost->likes)
			RBP_VEC_FREE(&like->rows);
		RBP_VEC_FREE(&cost->likes);
	}
	rbp_table_clear(costs);
}

int64_t rbp_call_cost_part(const struct rbp_call_cost *cost, int64_t ns, struct rbp_call_sum calls)
{
	return rbp_whole((double)ns * (double)calls.trips / (double)cost->sum.trips);
}
