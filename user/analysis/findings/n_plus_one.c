/* The finding on a line that makes many like calls in one request or script, where one call could do. */
#include "analysis/call_makers.h"
#include "analysis/findings/call_habits.h"
#include "analysis/findings/call_loops.h"
#include "analysis/findings/finder.h"
#include "analysis/findings/told.h"

#define MAX_FINDINGS 3
#define MAX_OTHER_LINES 2 /* of a loop, that are named */
#define MANY 10 /* a request: any page has a few like queries, which are not worth a rewrite */
#define LEAST_PERCENT_OF_REQUEST 10
#define LEAST_NS_A_REQUEST (2 * (int64_t)RBP_MS)
#define LEAST_PERCENT_OF_ENDPOINT 2
#define FEW_LEAST_NS_A_REQUEST (100 * (int64_t)RBP_MS) /* a delay that people notice */
#define FEW_LEAST_PERCENT_OF_ENDPOINT 25
#define LEAST_PERCENT_OF_THREAD 20
#define LEAST_PERCENT_OF_DURATION 1
#define BATCH_CPU_NS (5 * (int64_t)RBP_MS) /* a client that works so long on each answer gets hundreds of rows */
#define REPEATS_ERROR 0.07 /* see rbp_call_repeats() */

/* Those of some like calls that are repeated. */
struct repeated {
	struct rbp_call_sum sum;
	const struct rbp_calls_row *largest;
	double requests;
};

struct stack_requests {
	uint32_t stack;
	double requests;
};

/* A request that was not counted may still say how often it repeated a call. */
static bool is_of_loop(const struct rbp_analysis *analysis, const struct rbp_call_cost *cost,
		       const struct rbp_calls_row *row)
{
	if (cost->requests || cost->is_of_script)
		return true;
	return row->key.repeats ? row->key.repeats >= MANY
				: rbp_call_is_iterated(&analysis->responsible, &row->key.call);
}

/* A wrapper's line may make one slow call besides those of a loop. SQLite's single calls have no exact time. */
static bool is_lone_and_long(const struct rbp_calls_row *row)
{
	struct rbp_call_sum sum = { 0 };

	rbp_call_sum_add(&sum, row);
	return row->key.repeats && row->key.repeats < RBP_FEW_CALLS && row->key.call.dependency != RBP_SQLITE &&
	       rbp_calls_are_long(&row->key.call, sum);
}

/*
 * A row says how often its own stack was repeated. The stacks of one line can be in the same requests, as those of a
 * recursion are, or in different ones. They are taken to be in the same, as far as any kept request bears that out.
 */
static struct repeated sum_repeated(const struct rbp_analysis *analysis, const struct rbp_call_cost *cost,
				    const struct rbp_like_calls *like, uint32_t least_repeats)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table stacks = RBP_TABLE(struct stack_requests, stack);
	struct repeated repeated = { 0 };
	double if_apart = 0;

	RBP_VEC_EACH(item, &like->rows) {
		const struct rbp_calls_row *row = *item;
		const struct rbp_call *call = &row->key.call;

		if (row->key.repeats < least_repeats || rbp_call_is_batch(&analysis->responsible, call) ||
		    !is_of_loop(analysis, cost, row) || is_lone_and_long(row) ||
		    rbp_call_awaits_work(analysis->profile, call))
			continue;
		struct stack_requests *stack = rbp_table_get(&stacks, &call->stack, NULL);
		double requests = (double)row->count / call->batch / RBP_MAX(row->key.repeats, 1U);

		stack->requests += requests;
		if_apart += requests;
		repeated.requests = fmax(repeated.requests, stack->requests);
		rbp_call_sum_add(&repeated.sum, row);
		if (!repeated.largest || row->count > repeated.largest->count)
			repeated.largest = row;
	}
	if (like->most_kept >= MANY)
		repeated.requests =
			fmax(repeated.requests, fmin(if_apart, (double)repeated.sum.trips / (double)like->most_kept));
	return repeated;
}

/* Calls from many stacks add up to many only if they are known to be alike, and the line is not the client's own. */
static struct repeated repeated_of(const struct rbp_analysis *analysis, const struct rbp_call_cost *cost,
				   const struct rbp_like_calls *like)
{
	if (like->sum.trips < MANY)
		return (struct repeated){ 0 };
	struct repeated all = sum_repeated(analysis, cost, like, 0);

	if (!cost->requests)
		return all.sum.trips >= MANY ? all : (struct repeated){ 0 };
	struct repeated many = sum_repeated(analysis, cost, like, MANY);
	double others = (double)(all.sum.trips - many.sum.trips);
	bool can_add_up = like->rows.items[0]->key.call.operation &&
			  analysis->responsible.ranks[cost->key.location] == RBP_RANK_APP;

	if (can_add_up && others >= MANY * (double)cost->requests->count) {
		all.requests = (double)cost->requests->count;
		return all;
	}
	return can_add_up && many.requests >= (1 - REPEATS_ERROR) * (double)cost->requests->count ? all : many;
}

/* Which requests had the calls is not stored. If they were the slowest, they took this part of the endpoint's time. */
static double part_of_slowest(const struct rbp_endpoint_requests *requests, int64_t count)
{
	double slowest_ns = 0, all_ns = 0;

	for (size_t i = requests->buckets.count; i-- > 0;) {
		const struct rbp_latencies *bucket = &requests->buckets.items[i];
		int64_t taken = RBP_MIN(RBP_MAX(bucket->count, 0), count);

		slowest_ns += (double)taken * (double)bucket->latency_ns;
		all_ns += (double)bucket->count * (double)bucket->latency_ns;
		count -= taken;
	}
	return all_ns > 0 ? slowest_ns / all_ns : 1;
}

/* A loop that saves records also repeats BEGIN and COMMIT. Its cost has them, but it is named after the rest. */
static bool is_named_before(const struct rbp_profile *profile, const struct repeated *one,
			    const struct rbp_call_loss *loss)
{
	if (!loss->call)
		return true;
	bool is_aside = rbp_call_is_of_transaction(profile, &one->largest->key.call);

	return is_aside != rbp_call_is_of_transaction(profile, loss->call) ? !is_aside : one->sum.ns > loss->named.ns;
}

/* An estimate that may be that of all the endpoint's requests is taken for it. `makers` may be NULL. */
static int64_t requests_of(const struct rbp_call_makers *makers, double estimate)
{
	int64_t all = makers ? rbp_call_makers_nearest(makers, estimate) : 0;

	if (all > 0 && fabs(estimate / (double)all - 1) <= REPEATS_ERROR)
		return all;
	return RBP_MAX(rbp_whole(round(estimate)), 1);
}

/* Its `call` is NULL if the line repeats none. */
static struct rbp_call_loss loss_at(const struct rbp_analysis *analysis, const struct rbp_table *makers,
				    const struct rbp_call_cost *cost, bool is_few)
{
	struct rbp_call_loss loss = { .cost = cost, .part = 1, .is_few = is_few };
	double requests = 0;

	RBP_VEC_EACH(like, &cost->likes) {
		struct repeated repeated =
			is_few ? sum_repeated(analysis, cost, like, RBP_FEW_CALLS) : repeated_of(analysis, cost, like);

		if (!repeated.largest)
			continue;
		rbp_value_add(&loss.all.trips, repeated.sum.trips);
		rbp_value_add(&loss.all.ns, repeated.sum.ns);
		if (!is_named_before(analysis->profile, &repeated, &loss))
			continue;
		loss.call = &repeated.largest->key.call;
		loss.named = repeated.sum;
		requests = repeated.requests;
	}
	if (!loss.call)
		return loss;
	loss.loop = rbp_call_loop_line(&analysis->responsible, loss.call);
	loss.ns = loss.all.ns;
	rbp_value_add(&loss.ns, rbp_call_cost_part(cost, cost->client_ns, loss.all));
	loss.gvl_wait_ns = rbp_call_cost_part(cost, cost->gvl_wait_ns, loss.all);
	if (!cost->requests)
		return loss;
	loss.requests = requests_of(rbp_table_find(makers, &cost->requests->name), requests);
	if (loss.requests < cost->requests->count)
		loss.part = part_of_slowest(cost->requests, loss.requests);
	return loss;
}

static bool is_notable(const struct rbp_call_loss *loss)
{
	const struct rbp_call_cost *cost = loss->cost;
	double percent = rbp_percent(loss->ns, cost->whole_ns);

	if (!cost->requests)
		return percent >= LEAST_PERCENT_OF_THREAD;
	if (loss->is_few)
		return percent >= FEW_LEAST_PERCENT_OF_ENDPOINT && loss->ns / loss->requests >= FEW_LEAST_NS_A_REQUEST;
	return percent >= fmax(LEAST_PERCENT_OF_REQUEST * loss->part, LEAST_PERCENT_OF_ENDPOINT) &&
	       loss->ns / loss->requests >= LEAST_NS_A_REQUEST;
}

static bool can_be_n_plus_one(const struct rbp_call_loss *loss)
{
	const struct rbp_call_cost *cost = loss->cost;

	if (!loss->ns || (loss->call->dependency != RBP_HTTP && cost->client_cpu_ns / cost->sum.trips >= BATCH_CPU_NS))
		return false;
	/* A short loop or a script's may be no more than a list of tasks, so its long calls are left to `slow_call`. */
	return (cost->requests && !loss->is_few) || !rbp_calls_are_long(loss->call, loss->named);
}

/* That of the requests with many calls, unless those with a few lose more. */
static struct rbp_call_loss line_loss(const struct rbp_analysis *analysis, const struct rbp_table *makers,
				      const struct rbp_call_cost *cost)
{
	struct rbp_call_loss many = loss_at(analysis, makers, cost, false);

	if (!cost->requests)
		return many;
	struct rbp_call_loss few = loss_at(analysis, makers, cost, true);

	return !many.call || (many.ns < few.ns / 2 && is_notable(&few) && can_be_n_plus_one(&few)) ? few : many;
}

static const char *advice_on(const struct rbp_profile *profile, const struct rbp_call *call)
{
	static const char *const inserts[] = { "INSERT", "REPLACE", NULL }, *const changes[] = { "UPDATE", "DELETE",
												 NULL };

	switch (call->dependency) {
	case RBP_REDIS:
		return "send them in one round trip, with a pipeline or a command such as MGET";
	case RBP_MEMCACHED:
		return "send them in one round trip, as get_multi and read_multi do";
	case RBP_HTTP:
	case RBP_OTHER_DEPENDENCY:
		return "ask for all of them in one call, make the calls in parallel, or cache the answers";
	default:
		break;
	}
	if (rbp_call_has_verb(profile, call, inserts))
		return "insert the rows with one statement, as insert_all does";
	if (rbp_call_has_verb(profile, call, changes))
		return "change the rows with one statement, as update_all, upsert_all and delete_all do";
	if (rbp_call_is_of_transaction(profile, call))
		return "put the whole loop in one transaction";
	return call->operation ? "load them with one query before the loop: a preload, an IN list or a GROUP BY"
			       : "make one query do the work of all of them";
}

/* The line that calls may be a helper's, far from the loop that has to change. */
static void add_loop(struct rbp_finding *finding, const struct rbp_profile *profile, const struct rbp_call_loss *loss)
{
	if (!loss->loop || rbp_is_same_line(rbp_place_of(profile, loss->loop), finding->culprits.items[0].place))
		return;
	RBP_CLEANUP(rbp_free) char *where = rbp_location_text(profile, loss->loop);

	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "in the loop at %s", where);
}

static void add_other_lines(struct rbp_finding *finding, const struct rbp_analysis *analysis,
			    const struct rbp_call_loss *loss)
{
	size_t count = 0;
	int64_t unlisted_ns = 0;

	for (const struct rbp_call_loss *other = loss->next; other; other = other->next) {
		struct rbp_app_line line = rbp_app_line_of(&analysis->responsible, other->call->stack);

		rbp_finding_add_line(finding, analysis->profile, line,
				     (struct rbp_group_time){ .group = other->cost->group, .ns = other->ns });
		if (++count > MAX_OTHER_LINES) {
			rbp_value_add(&unlisted_ns, other->ns);
			continue;
		}
		RBP_CLEANUP(rbp_free) char *where = rbp_location_text(analysis->profile, line.location);
		RBP_CLEANUP(rbp_free) char *operation = rbp_operation_aside(analysis->profile, other->call);

		rbp_finding_add_detail(finding, RBP_ROLE_ALSO, "%s of it is for the loop's %s%s at %s",
				       rbp_duration_text(other->ns).text, rbp_call_noun(other->call, 2), operation,
				       where);
	}
	if (count > MAX_OTHER_LINES)
		rbp_finding_add_detail(finding, RBP_ROLE_ALSO, "%s of it is at %zu more of the loop's lines",
				       rbp_duration_text(unlisted_ns).text, count - MAX_OTHER_LINES);
}

static void add_n_plus_one(const struct rbp_analysis *analysis, const struct rbp_line_loss *line,
			   rbp_findings *findings)
{
	const struct rbp_call_loss *loss = line->largest;
	int64_t each = rbp_whole(round((double)loss->named.trips / (double)RBP_MAX(loss->requests, 1)));
	RBP_CLEANUP(rbp_free) char *called = rbp_called_text(analysis->profile, loss->call);
	RBP_CLEANUP(rbp_free) char *operation = rbp_operation_aside(analysis->profile, loss->call);
	RBP_CLEANUP(rbp_free)
	char *title = rbp_format("%s%s %s", loss->named.is_estimate ? "about " : "", rbp_count_text(each).text,
				 rbp_call_noun(loss->call, each));

	if (!loss->cost->requests)
		rbp_sentence_add(&title, "%s", operation);
	else if (loss->cost->requests->kind == RBP_CALL)
		rbp_sentence_add(&title, "%s each time", operation);
	else
		rbp_sentence_add(&title, " a %s%s", rbp_request_noun(loss->cost->requests->kind), operation);
	struct rbp_finding *finding = rbp_finding_add_calls(findings, RBP_FINDING_N_PLUS_ONE, analysis, line, title);

	if (loss->cost->requests) {
		rbp_finding_add_figure(finding, "requests", line->requests);
		rbp_finding_add_figure(finding, "calls_per_request", each);
	}
	add_loop(finding, analysis->profile, loss);
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "%s a %s: %.0f%% in %s, and %.0f%% in the client library",
			       rbp_duration_text(line->ns / rbp_line_loss_trips(line)).text,
			       rbp_call_noun(loss->call, 1), rbp_percent(line->all.ns, line->ns), called,
			       100 - rbp_percent(line->all.ns, line->ns));
	rbp_finding_add_statement(finding, analysis->profile);
	add_other_lines(finding, analysis, loss);
	rbp_finding_add_call_details(finding, analysis, line);
	rbp_finding_add_detail(finding, RBP_ROLE_TRY, "%s", advice_on(analysis->profile, loss->call));
}

void rbp_find_n_plus_ones(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	RBP_CLEANUP(rbp_call_costs_clear) struct rbp_table costs = rbp_call_costs_of(analysis);
	RBP_CLEANUP(rbp_table_clear)
	struct rbp_table makers = rbp_call_makers_of(&analysis->calls, &analysis->requests);
	RBP_CLEANUP(rbp_call_losses_free) rbp_call_losses repeated = { 0 };
	RBP_CLEANUP(rbp_call_losses_free) rbp_call_losses candidates = { 0 };
	RBP_CLEANUP(rbp_call_losses_free) rbp_call_losses losses = { 0 };

	RBP_TABLE_EACH(struct rbp_call_cost, cost, &costs) {
		struct rbp_call_loss loss = line_loss(analysis, &makers, cost);

		if (loss.call)
			RBP_VEC_PUSH(&repeated, loss);
	}
	rbp_join_transactions(analysis->profile, &repeated);
	RBP_VEC_EACH(loss, &repeated)
		if (can_be_n_plus_one(loss))
			RBP_VEC_PUSH(&candidates, *loss);
	RBP_CLEANUP(rbp_call_losses_free) rbp_call_losses loops = rbp_join_loops(analysis->profile, &candidates);

	RBP_VEC_EACH(loss, &loops)
		if (is_notable(loss))
			RBP_VEC_PUSH(&losses, *loss);
	RBP_CLEANUP(rbp_line_losses_free) rbp_line_losses lines = rbp_line_losses_of(&losses);

	for (size_t i = 0; i < RBP_MIN(lines.count, MAX_FINDINGS); i++)
		if (rbp_loss_is_long(analysis, (double)lines.items[i].ns, LEAST_PERCENT_OF_DURATION))
			add_n_plus_one(analysis, &lines.items[i], findings);
}
