#include "analysis/findings/victims.h"

#include "analysis/findings/threshold.h"
#include "analysis/percent.h"
#include "analysis/wording.h"
#include "base/units.h"

#define MAX_LISTED 3
#define LEAST_LISTED_PERCENT 4 /* for any but the first */
#define LEAST_SERVER_PERCENT 25

/* The victims of one sort that have no line of their own. */
struct rest {
	const struct rbp_group *largest;
	size_t count;
	int64_t lost_ns;
};

static void describe_victim(struct rbp_finding *finding, const struct rbp_analysis *analysis,
			    struct rbp_group_time victim)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_group_text(victim.group);

	rbp_sentence_add(&text, ": %s", rbp_duration_text(victim.ns).text);
	if (!analysis->filter)
		rbp_sentence_add(&text, ", %.0f%% of %s busy time", rbp_percent(victim.ns, victim.group->busy.total_ns),
				 victim.group->is_pool ? "their" : "its");
	rbp_finding_add_detail(finding, RBP_ROLE_VICTIM, "%s", text);
}

static void add_to_rest(struct rest *rest, struct rbp_group_time victim)
{
	if (!rest->count++)
		rest->largest = victim.group;
	rbp_value_add(&rest->lost_ns, victim.ns);
}

static void describe_rest(struct rbp_finding *finding, const struct rest *rest, int64_t total_ns, const char *remark)
{
	if (!rest->count || rbp_percent(rest->lost_ns, total_ns) < LEAST_LISTED_PERCENT)
		return;
	RBP_CLEANUP(rbp_free) char *who = rbp_group_text(rest->largest);

	if (rest->count > 1)
		rbp_sentence_add(&who, " and %zu more", rest->count - 1);
	rbp_finding_add_detail(finding, RBP_ROLE_VICTIM, "%s: %s%s", who, rbp_duration_text(rest->lost_ns).text,
			       remark);
}

static bool is_of_server(const struct rbp_group *threads)
{
	return threads->runs_requests || threads->takes_requests_in;
}

/* Whether a good part of the loss is that of threads which serve endpoints. */
static bool hurts_a_server(const struct rbp_breakdown *breakdown, const rbp_shares *victims, int64_t total_ns)
{
	int64_t lost_ns = 0;

	RBP_VEC_EACH(victim, victims) {
		const struct rbp_group *group = rbp_group_at(breakdown, victim->key);

		if (group->key.kind != RBP_GROUP_THREAD || is_of_server(group))
			rbp_value_add(&lost_ns, victim->value);
	}
	return rbp_percent(lost_ns, total_ns) >= LEAST_SERVER_PERCENT;
}

void rbp_finding_add_victims(struct rbp_finding *finding, const struct rbp_analysis *analysis,
			     const struct rbp_tally *losses)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares victims = rbp_tally_rank(losses, RBP_BY_VICTIM);
	int64_t total_ns = rbp_tally_total(losses), stackless_ns = 0;
	/* A server's housekeeping threads would take the lines of its endpoints. */
	bool lists_threads = !hurts_a_server(&analysis->breakdown, &victims, total_ns);
	struct rest other_endpoints = { 0 }, serving_threads = { 0 }, other_threads = { 0 };
	size_t listed = 0;

	RBP_VEC_EACH(share, &victims) {
		struct rbp_group_time victim = { .group = rbp_group_at(&analysis->breakdown, share->key),
						 .ns = share->value };
		bool is_thread = victim.group->key.kind == RBP_GROUP_THREAD;
		bool is_large = !listed || rbp_percent(victim.ns, total_ns) >= LEAST_LISTED_PERCENT;

		if (victim.group->key.kind == RBP_GROUP_STACKLESS) {
			stackless_ns = victim.ns;
			continue;
		}
		RBP_VEC_PUSH(&finding->victims, victim);
		if (listed < MAX_LISTED && is_large && (lists_threads || !is_thread)) {
			describe_victim(finding, analysis, victim);
			listed++;
		} else if (is_thread) {
			add_to_rest(is_of_server(victim.group) ? &serving_threads : &other_threads, victim);
		} else {
			add_to_rest(&other_endpoints, victim);
		}
	}
	describe_rest(finding, &other_endpoints, total_ns, "");
	describe_rest(finding, &serving_threads, total_ns, analysis->requests.count ? ", between requests" : "");
	describe_rest(finding, &other_threads, total_ns, "");
	if (rbp_percent(stackless_ns, total_ns) >= LEAST_LISTED_PERCENT)
		rbp_finding_add_detail(finding, RBP_ROLE_VICTIM, "not known for %s, which has no stack",
				       rbp_duration_text(stackless_ns).text);
}

void rbp_finding_add_gvl_victims(struct rbp_finding *finding, const struct rbp_analysis *analysis, enum rbp_state state)
{
	int64_t lost_ns = rbp_tally_sum(&analysis->evidence.of[RBP_GVL_BLAME_TIME], RBP_BY_STATE, state);

	if (lost_ns >= RBP_LEAST_LOSS_NS)
		rbp_finding_add_detail(finding, RBP_ROLE_VICTIM, "other threads meanwhile: %s waiting for the GVL",
				       rbp_duration_text(lost_ns).text);
}
