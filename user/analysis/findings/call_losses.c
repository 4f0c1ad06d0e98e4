#include "analysis/findings/call_losses.h"

#include "analysis/findings/finder.h"
#include "analysis/findings/long_waits.h"
#include "analysis/load.h"
#include "base/shell.h"
#include "base/text.h"

#define SLOW_LOOKUP_NS (25 * (int64_t)RBP_MS) /* a database or a cache is near, and mostly answers within 1 ms */
#define STATEMENT_WIDTH 170 /* two lines of a summary */
#define NOTABLE_GVL_PERCENT 20 /* of the loss */

bool rbp_calls_are_long(const struct rbp_call *call, struct rbp_call_sum calls)
{
	bool is_service = call->dependency == RBP_HTTP || call->dependency == RBP_OTHER_DEPENDENCY;

	return calls.trips && calls.ns / calls.trips >= (is_service ? RBP_SLOW_CALL_NS : SLOW_LOOKUP_NS);
}

void rbp_call_losses_free(rbp_call_losses *losses)
{
	RBP_VEC_FREE(losses);
}

static void add_sum(struct rbp_call_sum *sum, struct rbp_call_sum more)
{
	rbp_value_add(&sum->trips, more.trips);
	rbp_value_add(&sum->ns, more.ns);
	sum->is_estimate |= more.is_estimate;
}

static void add_loss(struct rbp_line_loss *line, const struct rbp_call_loss *loss)
{
	if (loss->ns > line->largest->ns)
		line->largest = loss;
	rbp_value_add(&line->ns, loss->ns);
	rbp_value_add(&line->requests, loss->requests);
	rbp_value_add(&line->gvl_wait_ns, loss->gvl_wait_ns);
	add_sum(&line->named, loss->named);
	add_sum(&line->all, loss->all);
	add_sum(&line->joined, loss->joined);
	rbp_tally_add(&line->victims, (uint32_t[RBP_ASPECTS]){ [RBP_BY_VICTIM] = loss->cost->key.group }, loss->ns);
}

static int by_time_lost(const void *a, const void *b)
{
	const struct rbp_line_loss *first = a, *second = b;

	return RBP_COMPARE(second->ns, first->ns) ?: RBP_COMPARE(first->location, second->location);
}

rbp_line_losses rbp_line_losses_of(const rbp_call_losses *losses)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table indexes = RBP_SET(uint32_t);
	rbp_line_losses lines = { 0 };

	RBP_VEC_EACH(loss, losses) {
		uint32_t location = loss->cost->key.location;
		size_t index = rbp_table_index(&indexes, rbp_table_get(&indexes, &location, NULL));

		if (index >= lines.count)
			RBP_VEC_PUSH(&lines, { .location = location, .largest = loss, .victims = rbp_tally_new() });
		add_loss(&lines.items[index], loss);
	}
	RBP_VEC_SORT(&lines, by_time_lost);
	return lines;
}

void rbp_line_losses_free(rbp_line_losses *lines)
{
	RBP_VEC_EACH(line, lines)
		rbp_tally_clear(&line->victims);
	RBP_VEC_FREE(lines);
}

int64_t rbp_line_loss_trips(const struct rbp_line_loss *line)
{
	int64_t trips = line->named.trips;

	rbp_value_add(&trips, line->joined.trips);
	return trips;
}

char *rbp_called_text(const struct rbp_profile *profile, const struct rbp_call *call)
{
	static const char *const titles[RBP_DEPENDENCIES] = {
		[RBP_POSTGRES] = "PostgreSQL", [RBP_MYSQL] = "MySQL",	      [RBP_SQLITE] = "SQLite",
		[RBP_REDIS] = "Redis",	       [RBP_MEMCACHED] = "Memcached", [RBP_HTTP] = "HTTP",
	};
	const char *title = titles[call->dependency];
	RBP_CLEANUP(rbp_free) char *peer = rbp_name_text(rbp_profile_text(profile, call->peer));

	if (!*peer)
		return rbp_format("%s", title ?: "a socket");
	return title ? rbp_format("%s %s", title, peer) : RBP_TAKE(peer);
}

char *rbp_operation_aside(const struct rbp_profile *profile, const struct rbp_call *call)
{
	RBP_CLEANUP(rbp_free) char *operation = rbp_name_text(rbp_profile_text(profile, call->operation));

	return *operation ? rbp_format(" (%s)", operation) : RBP_TAKE(operation);
}

const char *rbp_call_noun(const struct rbp_call *call, int64_t count)
{
	if (rbp_call_is_sql(call))
		return count == 1 ? "query" : "queries";
	return count == 1 ? "call" : "calls";
}

/* " in Shop#buy, 20% of its time". */
static void say_whose_time(char **title, const struct rbp_analysis *analysis, const struct rbp_line_loss *line)
{
	const struct rbp_call_loss *loss = line->largest;
	const struct rbp_endpoint_requests *requests = loss->cost->requests;
	RBP_CLEANUP(rbp_free) char *who = rbp_group_text(loss->cost->group);
	bool is_of_some = requests && loss->part < 1;
	double percent = rbp_percent(loss->ns, rbp_whole(loss->part * (double)loss->cost->group->busy.total_ns));

	if (is_of_some)
		rbp_sentence_add(title, " in %s of %s %s %ss", rbp_count_text(loss->requests).text,
				 rbp_marked_count_text(requests->count, requests->quality).text, who,
				 rbp_request_noun(requests->kind));
	else
		rbp_sentence_add(title, " %s %s", loss->cost->group->key.kind == RBP_GROUP_ENDPOINT ? "in" : "on", who);
	/* The busy time of a server's threads leaves out their endpoints. */
	if (line->victims.entries.count == 1 && !analysis->filter && !loss->cost->group->runs_requests)
		rbp_sentence_add(title, ", %.0f%% of %s time", fmin(percent, 100),
				 is_of_some && loss->requests > 1 ? "their" : "its");
	else if (line->victims.entries.count > 1)
		rbp_sentence_add(title, ", and more elsewhere");
}

struct rbp_finding *rbp_finding_add_calls(rbp_findings *findings, enum rbp_finding_kind kind,
					  const struct rbp_analysis *analysis, const struct rbp_line_loss *line,
					  const char *title)
{
	const struct rbp_call_loss *loss = line->largest;
	struct rbp_app_line app_line = rbp_app_line_of(&analysis->responsible, loss->call->stack);
	RBP_CLEANUP(rbp_free) char *where = rbp_app_line_text(analysis->profile, app_line);
	bool has_one_victim = line->victims.entries.count == 1;
	struct rbp_group_time time = { .group = has_one_victim ? loss->cost->group : NULL,
				       .ns = line->ns - line->joined.ns };
	struct rbp_finding *finding = rbp_finding_add(findings, kind, line->ns, "--by call", "%s: %s",
						      rbp_duration_text(line->ns).text, title);

	say_whose_time(&finding->title, analysis, line);
	/* Calls that have an endpoint only by their samples would not pass the filter. */
	if (loss->cost->likes.items[0].rows.items[0]->key.endpoint) {
		rbp_shell_append(&finding->arguments, "--endpoint");
		rbp_shell_append(&finding->arguments, loss->cost->group->name);
	}
	finding->call = loss->call;
	rbp_finding_add_line(finding, analysis->profile, app_line, time);
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "%s", where);
	rbp_finding_add_figure(finding, "calls", line->named.trips);
	rbp_finding_add_figure(finding, "call_ns", line->all.ns);
	rbp_finding_add_figure(finding, "gvl_wait_ns", line->gvl_wait_ns);
	return finding;
}

void rbp_finding_add_statement(struct rbp_finding *finding, const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_free)
	char *statement = rbp_text_fit(rbp_profile_text(profile, finding->call->statement), STATEMENT_WIDTH);

	if (*statement)
		rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "%s", statement);
}

void rbp_finding_add_call_details(struct rbp_finding *finding, const struct rbp_analysis *analysis,
				  const struct rbp_line_loss *line)
{
	const struct rbp_call *call = line->largest->call;

	if (line->gvl_wait_ns >= RBP_LEAST_LOSS_NS && rbp_percent(line->gvl_wait_ns, line->ns) >= NOTABLE_GVL_PERCENT)
		rbp_finding_add_detail(finding, RBP_ROLE_ALSO, "the line waited another %s for the GVL, %s a %s",
				       rbp_duration_text(line->gvl_wait_ns).text,
				       rbp_duration_text(line->gvl_wait_ns / rbp_line_loss_trips(line)).text,
				       rbp_call_noun(call, 1));
	if (line->victims.entries.count > 1)
		rbp_finding_add_victims(finding, analysis, &line->victims);
	else
		RBP_VEC_PUSH(&finding->victims, { .group = line->largest->cost->group, .ns = line->ns });
}
