/*
 * The samples say how much time a line spends blocked on I/O, but not in how many waits. The steps of the kept requests
 * do.
 */
#include "analysis/findings/long_waits.h"

#include "analysis/findings/call_costs.h"
#include "analysis/findings/finder.h"
#include "analysis/findings/told.h"
#include "base/shell.h"

/* What one endpoint does at one line. */
struct site {
	struct site_key {
		uint32_t location, endpoint;
	} key;
	int64_t ns;
	/* In the endpoint's ordinary kept requests. */
	int64_t kept_ns, long_ns, long_waits, requests_with_long_wait;
	const struct rbp_kept_request *last_request;
};

struct sample_size {
	uint32_t endpoint;
	int64_t requests;
};

struct calls {
	const struct rbp_analysis *analysis;
	struct rbp_tally waits; /* of endpoints, by line, call and victim */
	struct rbp_table sites, sample_sizes;
};

static void calls_clear(struct calls *calls)
{
	rbp_tally_clear(&calls->waits);
	rbp_table_clear(&calls->sites);
	rbp_table_clear(&calls->sample_sizes);
}

static struct site *site_at(struct calls *calls, uint32_t location, uint32_t endpoint)
{
	return rbp_table_get(&calls->sites, &(struct site_key){ .location = location, .endpoint = endpoint }, NULL);
}

static void add_samples(struct calls *calls)
{
	const struct rbp_analysis *analysis = calls->analysis;
	const struct rbp_breakdown *breakdown = &analysis->breakdown;

	for (uint32_t i = 0; i < analysis->profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(analysis->profile, i);
		const struct rbp_group *group = rbp_group_at(breakdown, breakdown->samples[i].group);
		int64_t ns = sample->values[breakdown->keys.wall];

		if (ns <= 0 || breakdown->samples[i].state != RBP_IO || group->key.kind != RBP_GROUP_ENDPOINT)
			continue;
		struct rbp_app_line line = rbp_app_line_of(&analysis->responsible, sample->key.stack);
		uint32_t key[RBP_ASPECTS] = { [RBP_BY_LINE] = line.location,
					      [RBP_BY_LEAF] = line.call,
					      [RBP_BY_VICTIM] = breakdown->samples[i].group };

		if (!line.call || analysis->responsible.ranks[line.location] != RBP_RANK_APP)
			continue;
		rbp_tally_add(&calls->waits, key, ns);
		rbp_value_add(&site_at(calls, line.location, group->key.name)->ns, ns);
	}
}

static void add_request(struct calls *calls, const struct rbp_kept_request *request)
{
	((struct sample_size *)rbp_table_get(&calls->sample_sizes, &request->endpoint, NULL))->requests++;
	RBP_VEC_EACH(step, &request->steps) {
		if (step->state != RBP_IO)
			continue;
		uint32_t location = rbp_app_line_of(&calls->analysis->responsible, step->stack).location;
		struct site *site = site_at(calls, location, request->endpoint);
		int64_t waits = RBP_MAX(step->samples, 1);

		rbp_value_add(&site->kept_ns, step->ns);
		if (step->ns / waits < RBP_SLOW_CALL_NS)
			continue;
		rbp_value_add(&site->long_ns, step->ns);
		rbp_value_add(&site->long_waits, waits);
		site->requests_with_long_wait += site->last_request != request;
		site->last_request = request;
	}
}

/* Waits for the GVL or a core would make the same call look smaller on a busier server. */
static bool is_slow(const struct calls *calls, const struct site *site, const struct rbp_group *endpoint)
{
	const struct rbp_state_times *busy = &endpoint->busy;
	const struct sample_size *sample = rbp_table_find(&calls->sample_sizes, &site->key.endpoint);
	int64_t own_ns = busy->total_ns - busy->ns[RBP_GVL_WAIT] - busy->ns[RBP_RUNNABLE];

	return sample && rbp_percent(site->ns, own_ns) >= RBP_SLOW_CALL_PERCENT_OF_WHOLE &&
	       site->long_ns > site->kept_ns / 2 &&
	       rbp_percent(site->requests_with_long_wait, sample->requests) >= RBP_SLOW_CALL_PERCENT_OF_REQUESTS;
}

/* A new tally. It leaves out what is told, and the waits that are mostly in calls, which have been judged exactly. */
static struct rbp_tally slow_waits(struct calls *calls, const struct rbp_table *call_costs,
				   const rbp_findings *findings)
{
	RBP_CLEANUP(rbp_told_clear) struct rbp_told told = rbp_told_new(calls->analysis, findings);
	struct rbp_tally slow = rbp_tally_new();

	RBP_TABLE_EACH(struct rbp_tally_entry, entry, &calls->waits.entries) {
		const struct rbp_group *group = rbp_group_at(&calls->analysis->breakdown, entry->key[RBP_BY_VICTIM]);
		const struct site *site = site_at(calls, entry->key[RBP_BY_LINE], group->key.name);
		const struct rbp_call_cost *called =
			rbp_table_find(call_costs, &(struct rbp_call_cost_key){ .location = site->key.location,
										.group = entry->key[RBP_BY_VICTIM] });

		if ((!called || called->sum.ns < site->ns / 2) && is_slow(calls, site, group) &&
		    !rbp_loss_is_told(&told, site->key.location, (struct rbp_group_time){ group, site->ns }))
			rbp_tally_add(&slow, entry->key, entry->value);
	}
	return slow;
}

/* `waits` are those of one line. */
static void add_slow_call(struct calls *calls, const struct rbp_tally *waits, rbp_findings *findings)
{
	const struct rbp_analysis *analysis = calls->analysis;
	struct rbp_share victim = rbp_tally_heaviest(waits, RBP_BY_VICTIM);
	struct rbp_app_line line = { .location = rbp_tally_heaviest(waits, RBP_BY_LINE).key,
				     .call = rbp_tally_heaviest(waits, RBP_BY_LEAF).key };
	const struct rbp_group *endpoint = rbp_group_at(&analysis->breakdown, victim.key);
	const struct site *site = site_at(calls, line.location, endpoint->key.name);
	RBP_CLEANUP(rbp_free) char *where = rbp_app_line_text(analysis->profile, line);
	int64_t lost_ns = rbp_tally_total(waits), wait_ns = site->long_ns / site->long_waits;
	struct rbp_finding *finding = rbp_finding_add(findings, RBP_FINDING_SLOW_CALL, lost_ns, "--state io --endpoint",
						      "%s blocked on I/O at one line, for about %s at a time",
						      rbp_duration_text(lost_ns).text, rbp_duration_text(wait_ns).text);

	rbp_shell_append(&finding->arguments, endpoint->name);
	rbp_finding_add_figure(finding, "wait_ns", wait_ns);
	rbp_finding_add_line(
		finding, analysis->profile, line,
		(struct rbp_group_time){ .group = victim.value == lost_ns ? endpoint : NULL, .ns = lost_ns });
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "%s", where);
	rbp_finding_add_victims(finding, analysis, waits);
	rbp_finding_add_detail(finding, RBP_ROLE_TRY, "make what it calls faster, %s",
			       site->last_request->kind == RBP_WEB_REQUEST
				       ? "cache the answer, or move the call to a job"
				       : "or cache the answer");
}

void rbp_find_long_waits(const struct rbp_analysis *analysis, const struct rbp_table *call_costs, size_t most,
			 rbp_findings *findings)
{
	RBP_CLEANUP(calls_clear)
	struct calls calls = { .analysis = analysis,
			       .waits = rbp_tally_new(),
			       .sites = RBP_TABLE(struct site, key),
			       .sample_sizes = RBP_TABLE(struct sample_size, endpoint) };

	if (!analysis->kept.count || !rbp_breakdown_has_states(&analysis->breakdown))
		return;
	add_samples(&calls);
	RBP_VEC_EACH(request, &analysis->kept)
		if (request->is_ordinary)
			add_request(&calls, request);
	RBP_CLEANUP(rbp_tally_clear) struct rbp_tally slow = slow_waits(&calls, call_costs, findings);
	RBP_CLEANUP(rbp_shares_free) rbp_shares lines = rbp_tally_rank(&slow, RBP_BY_LINE);

	for (size_t i = 0; i < RBP_MIN(lines.count, most); i++) {
		uint32_t location = lines.items[i].key;
		RBP_CLEANUP(rbp_tally_clear) struct rbp_tally waits = rbp_tally_where(&slow, RBP_BY_LINE, location);

		if (rbp_loss_is_long(analysis, (double)lines.items[i].value, RBP_SLOW_CALL_PERCENT_OF_DURATION))
			add_slow_call(&calls, &waits, findings);
	}
}
