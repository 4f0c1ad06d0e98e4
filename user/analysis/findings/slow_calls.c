/* The finding on a line whose few, long calls take much of an endpoint's or a script's time. */
#include "analysis/findings/call_habits.h"
#include "analysis/findings/call_losses.h"
#include "analysis/findings/finder.h"
#include "analysis/findings/long_waits.h"
#include "analysis/findings/told.h"

#define MAX_FINDINGS 3
#define LEAST_NS_OUTSIDE_REQUESTS (500 * (int64_t)RBP_MS) /* a script that waits for less is quick enough */

/* Adds the long ones of some like calls, if they have most of their time. */
static void add_long_calls(struct rbp_call_loss *loss, const struct rbp_like_calls *like)
{
	const struct rbp_calls_row *largest = NULL;
	struct rbp_call_sum slow = { 0 };

	RBP_VEC_EACH(item, &like->rows) {
		const struct rbp_calls_row *row = *item;
		struct rbp_call_sum own = { 0 };

		rbp_call_sum_add(&own, row);
		/* SQLite is timed by samples, so only the mean of all its calls says how long one takes. */
		if (!rbp_calls_are_long(&row->key.call, row->key.call.dependency == RBP_SQLITE ? like->sum : own))
			continue;
		rbp_call_sum_add(&slow, row);
		if (!largest || row->ns > largest->ns)
			largest = row;
	}
	if (!largest || slow.ns <= like->sum.ns / 2)
		return;
	rbp_value_add(&loss->all.trips, slow.trips);
	rbp_value_add(&loss->all.ns, slow.ns);
	if (slow.ns > loss->named.ns) {
		loss->call = &largest->key.call;
		loss->named = slow;
	}
}

static bool is_notable(const struct rbp_call_loss *loss)
{
	const struct rbp_call_cost *cost = loss->cost;

	if (rbp_percent(loss->ns, cost->whole_ns) < RBP_SLOW_CALL_PERCENT_OF_WHOLE)
		return false;
	return cost->requests ? rbp_percent(loss->all.trips, cost->requests->count) >= RBP_SLOW_CALL_PERCENT_OF_REQUESTS
			      : loss->ns >= LEAST_NS_OUTSIDE_REQUESTS;
}

static const char *advice_on(const struct rbp_call_loss *loss)
{
	const struct rbp_endpoint_requests *requests = loss->cost->requests;

	if (rbp_call_is_sql(loss->call))
		return loss->call->statement ? "run EXPLAIN on it, then add an index or read fewer rows"
					     : "run EXPLAIN on it, then add an index or read fewer rows; record with "
					       "--sql to see its text";
	if (loss->call->dependency == RBP_REDIS || loss->call->dependency == RBP_MEMCACHED)
		return "ask for less at a time, and see whether other commands keep the server busy";
	if (!requests && loss->named.trips > 1)
		return "make what it calls faster, cache the answers, or make the calls in parallel";
	return requests && requests->kind == RBP_WEB_REQUEST
		       ? "make what it calls faster, cache the answer, or move the call to a job"
		       : "make what it calls faster, or cache the answer";
}

static void add_slow_call(const struct rbp_analysis *analysis, const struct rbp_line_loss *line, rbp_findings *findings)
{
	const struct rbp_call_loss *loss = line->largest;
	int64_t count = loss->named.trips, each_ns = loss->named.ns / count;
	RBP_CLEANUP(rbp_free) char *called = rbp_called_text(analysis->profile, loss->call);
	RBP_CLEANUP(rbp_free) char *operation = rbp_operation_aside(analysis->profile, loss->call);
	RBP_CLEANUP(rbp_free)
	char *title =
		rbp_format("%s%s %s of %s to %s%s", loss->named.is_estimate ? "about " : "", rbp_count_text(count).text,
			   rbp_call_noun(loss->call, count), rbp_duration_text(each_ns).text, called, operation);
	struct rbp_finding *finding = rbp_finding_add_calls(findings, RBP_FINDING_SLOW_CALL, analysis, line, title);

	rbp_finding_add_figure(finding, "wait_ns", each_ns);
	rbp_finding_add_statement(finding, analysis->profile);
	rbp_finding_add_call_details(finding, analysis, line);
	rbp_finding_add_detail(finding, RBP_ROLE_TRY, "%s", advice_on(loss));
}

void rbp_find_slow_calls(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	RBP_CLEANUP(rbp_call_costs_clear) struct rbp_table costs = rbp_call_costs_of(analysis);
	RBP_CLEANUP(rbp_call_losses_free) rbp_call_losses losses = { 0 };
	RBP_CLEANUP(rbp_told_clear) struct rbp_told told = rbp_told_new(analysis, findings);
	size_t earlier = findings->count;

	RBP_TABLE_EACH(struct rbp_call_cost, cost, &costs) {
		struct rbp_call_loss loss = { .cost = cost, .part = 1 };

		RBP_VEC_EACH(like, &cost->likes)
			if (!rbp_call_awaits_work(analysis->profile, &like->rows.items[0]->key.call))
				add_long_calls(&loss, like);
		loss.ns = loss.all.ns;
		loss.gvl_wait_ns = rbp_call_cost_part(cost, cost->gvl_wait_ns, loss.all);
		if (loss.call && is_notable(&loss) &&
		    !rbp_loss_is_told(&told, cost->key.location, (struct rbp_group_time){ cost->group, loss.ns }))
			RBP_VEC_PUSH(&losses, loss);
	}
	RBP_CLEANUP(rbp_line_losses_free) rbp_line_losses lines = rbp_line_losses_of(&losses);

	for (size_t i = 0; i < RBP_MIN(lines.count, MAX_FINDINGS); i++)
		if (rbp_loss_is_long(analysis, (double)lines.items[i].ns, RBP_SLOW_CALL_PERCENT_OF_DURATION))
			add_slow_call(analysis, &lines.items[i], findings);
	rbp_find_long_waits(analysis, &costs, MAX_FINDINGS - (findings->count - earlier), findings);
}
