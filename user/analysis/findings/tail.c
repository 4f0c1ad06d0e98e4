/* The finding on an endpoint's slowest requests. tails.c has found their causes; this says which are worth telling. */
#include <inttypes.h>

#include "analysis/findings/call_habits.h"
#include "analysis/findings/call_losses.h"
#include "analysis/findings/finder.h"
#include "analysis/findings/told.h"
#include "analysis/pool_waits.h"
#include "analysis/tails.h"
#include "base/time_point.h"

#define MAX_FINDINGS 3
#define LEAST_PERCENT_OF_ENDPOINT 2
#define LEAST_PERCENT_OF_DURATION 1
#define STRIKING_WAIT_NS (500 * (int64_t)RBP_MS) /* one such is enough, as chance does not make it */
/* Any server now and then waits out another thread's turn with the GVL, or a major collection. */
#define LEAST_GVL_WAIT_NS (150 * (int64_t)RBP_MS)
#define LEAST_GC_PAUSE_NS (250 * (int64_t)RBP_MS)

/* The tails that have one cause, in any endpoint. */
struct cause {
	struct cause_key {
		uint32_t state, location;
	} key;
	const struct rbp_tail *largest;
	int64_t late, most_late_cause_ns, lost_ns;
};

static struct cause_key key_of(const struct rbp_tail *tail)
{
	return (struct cause_key){ .state = rbp_state_is_own(tail->state) ? RBP_RUNNING : tail->state,
				   .location = tail->line.location };
}

static bool has_victim(const struct rbp_finding *finding, uint32_t endpoint)
{
	RBP_VEC_EACH(victim, &finding->victims)
		if (victim->group->key.kind == RBP_GROUP_ENDPOINT && victim->group->key.name == endpoint)
			return true;
	return false;
}

/* The calls in which the slowest request spent much of its extra time at the tail's line; or NULL. */
static const struct rbp_kept_calls *calls_of(const struct rbp_profile *profile, const struct rbp_tail *tail)
{
	const struct rbp_kept_calls *longest = NULL;

	RBP_VEC_EACH(calls, &tail->slowest->calls) {
		enum rbp_state state = calls->call.dependency == RBP_SQLITE ? RBP_RUNNING : RBP_IO;

		if (tail->state == state && (!longest || calls->ns > longest->ns) &&
		    rbp_stack_has_line(profile, calls->call.stack, tail->line.location))
			longest = calls;
	}
	return longest && longest->ns >= tail->lost_ns / tail->count / 2 ? longest : NULL;
}

/* Whether the tail's cause is a line of this N+1, or leads to it. */
static bool is_of_n_plus_one(const struct rbp_analysis *analysis, const struct rbp_tail *tail,
			     const struct rbp_finding *finding)
{
	const struct rbp_kept_calls *longest = calls_of(analysis->profile, tail);

	if (!rbp_state_is_own(tail->state) || !has_victim(finding, tail->endpoint->name))
		return false;
	/* One long call may go through the same wrapper as the loop's. */
	if (longest && longest->count / longest->call.batch < RBP_FEW_CALLS)
		return false;
	RBP_VEC_EACH(culprit, &finding->culprits)
		if (rbp_is_same_line(culprit->place, rbp_place_of(analysis->profile, tail->line.location)))
			return true;
	uint32_t looping = rbp_app_line_of(&analysis->responsible, finding->call->stack).location;

	RBP_VEC_EACH(calls, &tail->slowest->calls)
		if (rbp_stack_has_line(analysis->profile, calls->call.stack, looping) &&
		    rbp_stack_has_line(analysis->profile, calls->call.stack, tail->line.location))
			return true;
	return rbp_stack_has_line(analysis->profile, finding->call->stack, tail->line.location);
}

/* A lack of cores makes collections and turns with the GVL last longer too. */
static bool is_told(const struct rbp_analysis *analysis, const struct rbp_tail *tail, const rbp_findings *findings)
{
	RBP_VEC_EACH(finding, findings) {
		if (tail->state == RBP_LOCK &&
		    (finding->kind == RBP_FINDING_LOCK || finding->kind == RBP_FINDING_POOL) &&
		    has_victim(finding, tail->endpoint->name))
			return true;
		if (tail->state == RBP_GVL_WAIT &&
		    (finding->kind == RBP_FINDING_GVL || finding->kind == RBP_FINDING_CPU))
			return true;
		if (tail->state == RBP_GC && finding->kind == RBP_FINDING_GC)
			return true;
		if (finding->kind == RBP_FINDING_N_PLUS_ONE && is_of_n_plus_one(analysis, tail, finding))
			return true;
	}
	return false;
}

static bool is_notable(const struct rbp_profile *profile, const struct rbp_tail *tail)
{
	const struct rbp_kept_calls *calls = calls_of(profile, tail);
	int64_t each_ns = tail->lost_ns / tail->count;

	if (calls && rbp_call_awaits_work(profile, &calls->call))
		return false;
	if ((tail->state == RBP_GVL_WAIT && each_ns < LEAST_GVL_WAIT_NS) ||
	    (tail->state == RBP_GC && each_ns < LEAST_GC_PAUSE_NS))
		return false;
	return rbp_percent(tail->lost_ns, tail->endpoint->total_ns) >= LEAST_PERCENT_OF_ENDPOINT;
}

static bool is_more_than_chance(const struct cause *cause)
{
	enum rbp_state state = cause->largest->state;
	bool is_chosen_wait = rbp_state_is_own(state) && state != RBP_RUNNING;

	return cause->late >= 2 || (is_chosen_wait && cause->most_late_cause_ns >= STRIKING_WAIT_NS);
}

static bool is_of_pool(const struct rbp_profile *profile, const struct rbp_tail *tail)
{
	return tail->state == RBP_LOCK && rbp_locks_are_pools(profile, tail->slowest);
}

static const char *advice_on(const struct rbp_profile *profile, const struct rbp_tail *tail,
			     const struct rbp_call *call)
{
	bool is_web = tail->endpoint->kind == RBP_WEB_REQUEST;

	if (call && rbp_call_is_sql(call))
		return "see whether that query reads many more rows in those requests, or waits for a lock in the "
		       "database";
	switch (tail->state) {
	case RBP_RUNNING:
		return is_web ? "put a bound on that work, cache its result, or move it to a job"
			      : "put a bound on that work, or split it up";
	case RBP_GC:
		return "keep fewer objects alive, so that a major collection is shorter; record with --heap to see "
		       "which";
	case RBP_GVL_WAIT:
		return "move the holder's work to another process";
	case RBP_LOCK:
		return is_of_pool(profile, tail) ? "enlarge the pool, or do the holder's slow work without a connection"
						 : "do the holder's slow work outside the lock";
	case RBP_IO:
		return is_web ? "give that call a shorter timeout, cache its answer, or move it to a job"
			      : "give that call a shorter timeout, or cache its answer";
	default:
		return is_web ? "shorten that wait, or move it to a job" : "shorten that wait";
	}
}

static void add_holder(struct rbp_finding *finding, const struct rbp_profile *profile, const struct rbp_tail *tail)
{
	RBP_CLEANUP(rbp_free) char *where = rbp_app_line_text(profile, tail->line);
	RBP_CLEANUP(rbp_free)
	char *who = rbp_name_text(rbp_profile_text(profile, tail->holder_endpoint ?: tail->holder_thread_name));

	if (*who)
		rbp_sentence_add(&where, tail->holder_endpoint ? ", for %s" : ", on thread \"%s\"", who);
	rbp_finding_add_detail(finding, RBP_ROLE_HOLDER, "%s",
			       tail->line.location ? where : "not seen, or no single one");
}

/* "waiting for HTTP 10.0.3.7:443 (GET crm)". The caller frees it. */
static char *activity_text(const struct rbp_profile *profile, const struct rbp_tail *tail, const struct rbp_call *call)
{
	if (!call)
		return rbp_format("%s", is_of_pool(profile, tail) ? "waiting for a connection pool"
								  : rbp_state_activity(tail->state));
	RBP_CLEANUP(rbp_free) char *called = rbp_called_text(profile, call);
	RBP_CLEANUP(rbp_free) char *operation = rbp_operation_aside(profile, call);

	return rbp_format("waiting for %s%s", called, operation);
}

static void add_cause(struct rbp_finding *finding, const struct rbp_analysis *analysis, const struct rbp_tail *tail)
{
	RBP_CLEANUP(rbp_free) char *where = rbp_app_line_text(analysis->profile, tail->line);
	RBP_CLEANUP(rbp_free) char *activity = activity_text(analysis->profile, tail, finding->call);
	bool is_own = rbp_state_is_own(tail->state);
	uint32_t endpoint = is_own ? tail->endpoint->name : tail->holder_endpoint;
	bool is_shared = is_own && finding->lost_ns != tail->lost_ns;

	if (tail->line.location)
		rbp_finding_add_line(
			finding, analysis->profile, tail->line,
			(struct rbp_group_time){
				.group = is_shared ? NULL : rbp_endpoint_group(&analysis->breakdown, endpoint),
				.ns = finding->lost_ns });
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "%.0f%% of the difference is spent %s%s%s",
			       tail->percent_explained, activity, is_own ? " at " : "", is_own ? where : "");
	if (rbp_state_has_holder(tail->state))
		add_holder(finding, analysis->profile, tail);
}

/* The title names one endpoint, so victims need details only if there are others. */
static void add_victims(struct rbp_finding *finding, const struct rbp_analysis *analysis, const rbp_tails *tails,
			struct cause_key cause)
{
	const struct rbp_breakdown *breakdown = &analysis->breakdown;
	RBP_CLEANUP(rbp_tally_clear) struct rbp_tally losses = rbp_tally_new();
	struct rbp_group_time last = { 0 };

	RBP_VEC_EACH(tail, tails) {
		const struct rbp_group *group = rbp_endpoint_group(breakdown, tail->endpoint->name);

		if (!group || key_of(tail).state != cause.state || key_of(tail).location != cause.location)
			continue;
		rbp_tally_add(&losses,
			      (uint32_t[RBP_ASPECTS]){ [RBP_BY_VICTIM] = rbp_table_index(&breakdown->groups, group) },
			      tail->lost_ns);
		last = (struct rbp_group_time){ .group = group, .ns = rbp_tally_total(&losses) };
	}
	if (losses.entries.count > 1)
		rbp_finding_add_victims(finding, analysis, &losses);
	else if (last.group)
		RBP_VEC_PUSH(&finding->victims, last);
}

static void add_tail(const struct rbp_analysis *analysis, const rbp_tails *tails, const struct cause *cause,
		     rbp_findings *findings)
{
	const struct rbp_tail *tail = cause->largest;
	const struct rbp_kept_request *slowest = tail->slowest;
	const struct rbp_kept_calls *calls = calls_of(analysis->profile, tail);
	const char *noun = rbp_request_noun(tail->endpoint->kind);
	RBP_CLEANUP(rbp_free) char *name = rbp_name_text(rbp_profile_text(analysis->profile, tail->endpoint->name));
	RBP_CLEANUP(rbp_free) char *arguments = rbp_format("--request %" PRId64, slowest->id);
	struct rbp_finding *finding = rbp_finding_add(
		findings, RBP_FINDING_TAIL, cause->lost_ns, arguments,
		"%s: %s%s of %s %s %ss took %s; the median is %s", rbp_duration_text(cause->lost_ns).text,
		tail->count > tail->kept ? "about " : "", rbp_count_text(tail->count).text,
		rbp_marked_count_text(tail->endpoint->count, tail->endpoint->quality).text, name, noun,
		rbp_duration_text(tail->mean_ns).text,
		rbp_duration_text(rbp_requests_percentile(tail->endpoint, 50)).text);

	rbp_finding_add_figure(finding, "count", tail->count);
	rbp_finding_add_figure(finding, "request_id", slowest->id);
	finding->call = calls ? &calls->call : NULL;
	add_cause(finding, analysis, tail);
	add_victims(finding, analysis, tails, cause->key);
	rbp_finding_add_detail(finding, RBP_ROLE_SLOWEST, "%s %" PRId64 ": %s at %s", noun, slowest->id,
			       rbp_duration_text(slowest->duration_ns).text,
			       rbp_time_point_text(slowest->start_ns).text);
	rbp_finding_add_detail(finding, RBP_ROLE_TRY, "%s", advice_on(analysis->profile, tail, finding->call));
}

static void drop_untellable(const struct rbp_analysis *analysis, rbp_tails *tails, const rbp_findings *findings)
{
	size_t count = 0;

	RBP_VEC_EACH(tail, tails)
		if (is_notable(analysis->profile, tail) && !is_told(analysis, tail, findings))
			tails->items[count++] = *tail;
	tails->count = count;
}

/* The one that lost most after `previous`, which may be NULL; or NULL if none is left. */
static const struct cause *next_cause(const struct rbp_table *causes, const struct cause *previous)
{
	const struct cause *next = NULL;

	RBP_TABLE_EACH(struct cause, cause, causes) {
		bool is_left = !previous || cause->lost_ns < previous->lost_ns ||
			       (cause->lost_ns == previous->lost_ns && cause > previous);

		if (is_left && is_more_than_chance(cause) && (!next || cause->lost_ns > next->lost_ns))
			next = cause;
	}
	return next;
}

void rbp_find_tails(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	RBP_CLEANUP(rbp_tails_free)
	rbp_tails tails = rbp_tails_of(&analysis->responsible, &analysis->requests, &analysis->kept);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table causes = RBP_TABLE(struct cause, key);
	const struct cause *told = NULL;

	drop_untellable(analysis, &tails, findings);
	RBP_VEC_EACH(tail, &tails) {
		struct cause_key key = key_of(tail);
		struct cause *cause = rbp_table_get(&causes, &key, NULL);

		if (!cause->largest || tail->lost_ns > cause->largest->lost_ns)
			cause->largest = tail;
		cause->late += tail->late;
		cause->most_late_cause_ns = RBP_MAX(cause->most_late_cause_ns, tail->most_late_cause_ns);
		rbp_value_add(&cause->lost_ns, tail->lost_ns);
	}
	for (int i = 0; i < MAX_FINDINGS && (told = next_cause(&causes, told)); i++)
		if (rbp_loss_is_long(analysis, (double)told->lost_ns, LEAST_PERCENT_OF_DURATION))
			add_tail(analysis, &tails, told, findings);
}
