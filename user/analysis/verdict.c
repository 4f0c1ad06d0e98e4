#include "analysis/verdict.h"

#include "analysis/call_lines.h"
#include "analysis/percent.h"
#include "analysis/place.h"
#include "analysis/wording.h"

#define MAX_STATES 2
#define LEAST_PERCENT 10 /* of the busy time, for a state or a place to be named */
#define IDLE_PERCENT 1 /* of the recording's length: less busy time than this is next to none */

/* The busy time, less that on standby. */
static struct rbp_tally work_of(const struct rbp_analysis *analysis)
{
	const struct rbp_profile *profile = analysis->profile;
	const struct rbp_breakdown *breakdown = &analysis->breakdown;
	struct rbp_tally work = rbp_tally_new();

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);
		struct rbp_attribution attribution = breakdown->samples[i];
		uint32_t frame = analysis->responsible.frames[sample->key.stack];
		uint32_t key[RBP_ASPECTS] = { [RBP_BY_METHOD] = rbp_profile_leaf(profile, frame),
					      [RBP_BY_LINE] = rbp_profile_stack_at(profile, frame)->location,
					      [RBP_BY_GROUP] = attribution.group,
					      [RBP_BY_STATE] = attribution.state };

		if (attribution.activity == RBP_BUSY && sample->values[breakdown->keys.wall] > 0)
			rbp_tally_add(&work, key, sample->values[breakdown->keys.wall]);
	}
	return work;
}

static void say_states(char **text, const struct rbp_tally *work, int64_t total_ns)
{
	RBP_CLEANUP(rbp_shares_free) rbp_shares states = rbp_tally_rank(work, RBP_BY_STATE);

	for (size_t i = 0; i < RBP_MIN(states.count, MAX_STATES); i++) {
		double percent = rbp_percent(states.items[i].value, total_ns);

		if (!i || percent >= LEAST_PERCENT)
			rbp_sentence_add(text, i ? " and %.0f%% %s" : " The work spent %.0f%% of its time %s", percent,
					 rbp_state_activity(states.items[i].key));
	}
}

/* The busiest endpoint; or without one, the method that is responsible for most. */
static void say_place(char **text, const struct rbp_analysis *analysis, const struct rbp_tally *work, int64_t total_ns)
{
	struct rbp_share share = rbp_tally_heaviest(work, RBP_BY_GROUP);
	const struct rbp_group *group = rbp_group_at(&analysis->breakdown, share.key);
	RBP_CLEANUP(rbp_free) char *place = NULL;

	if (group->key.kind == RBP_GROUP_ENDPOINT) {
		place = rbp_name_text(group->name);
	} else {
		share = rbp_tally_heaviest(work, RBP_BY_METHOD);
		RBP_CLEANUP(rbp_tally_clear) struct rbp_tally own = rbp_tally_where(work, RBP_BY_METHOD, share.key);

		place = rbp_location_text(analysis->profile, rbp_tally_heaviest(&own, RBP_BY_LINE).key);
	}
	if (rbp_percent(share.value, total_ns) >= LEAST_PERCENT)
		rbp_sentence_add(text, "; %.0f%% of it was in %s", rbp_percent(share.value, total_ns), place);
}

static void say_call(char **text, const struct rbp_analysis *analysis, int64_t total_ns)
{
	RBP_CLEANUP(rbp_call_lines_free) rbp_call_lines lines = rbp_call_lines_of(analysis, RBP_ENDPOINTS_TOGETHER);

	rbp_call_lines_drop_idle(&lines);
	if (!lines.count || rbp_percent(lines.items[0].ns, total_ns) < LEAST_PERCENT)
		return;
	const struct rbp_call_line *top = &lines.items[0];
	bool is_named = top->dependency != RBP_OTHER_DEPENDENCY;
	const char *peer = top->peer ? rbp_profile_text(analysis->profile, top->peer) : "another service";
	RBP_CLEANUP(rbp_free) char *called = rbp_name_text(is_named ? rbp_dependency_names[top->dependency] : peer);
	RBP_CLEANUP(rbp_free) char *line = rbp_app_line_text(analysis->profile, top->line);

	rbp_sentence_add(text, " Calls to %s took %.0f%% of the time", called,
			 rbp_percent(RBP_MIN(top->ns, total_ns), total_ns));
	if (rbp_app_line_is_known(analysis->profile, top->line))
		rbp_sentence_add(text, " at %s", line);
	rbp_sentence_add(text, ".");
}

char *rbp_verdict_without_findings(const struct rbp_analysis *analysis)
{
	if (!rbp_breakdown_has_states(&analysis->breakdown) && !analysis->by_rbperf)
		return rbp_format("Not judged: findings need thread states, which only rbperf's profiles have.");
	if (!analysis->breakdown.threads)
		return NULL;
	if (analysis->filter)
		return rbp_format("No findings among these samples.");
	RBP_CLEANUP(rbp_tally_clear) struct rbp_tally work = work_of(analysis);
	int64_t total_ns = rbp_tally_total(&work);

	if (total_ns <= RBP_MAX(analysis->profile->duration_ns, 0) / 100 * IDLE_PERCENT)
		return rbp_format("No findings. The threads were idle for nearly all of the time.");
	char *text = rbp_format("No findings.");

	say_states(&text, &work, total_ns);
	say_place(&text, analysis, &work, total_ns);
	rbp_sentence_add(&text, ".");
	say_call(&text, analysis, total_ns);
	return text;
}
