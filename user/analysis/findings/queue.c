/* The finding on requests that wait for a free worker. capacity.c has judged whether they do. */
#include "analysis/findings/finder.h"
#include "base/shell.h"

#define LEAST_PERCENT_OF_DURATION 10
#define NOTABLE_POINTS 15 /* between two percentages */

/* The waits that keep workers in use, and the findings that tell them. */
static const struct contention {
	enum rbp_limit limit;
	enum rbp_state state;
	enum rbp_finding_kind kind;
} contentions[] = {
	{ .limit = RBP_LIMIT_LOCK, .state = RBP_LOCK, .kind = RBP_FINDING_POOL },
	{ .limit = RBP_LIMIT_LOCK, .state = RBP_LOCK, .kind = RBP_FINDING_LOCK },
	{ .limit = RBP_LIMIT_CORES, .state = RBP_RUNNABLE, .kind = RBP_FINDING_CPU },
	{ .limit = RBP_LIMIT_GVL, .state = RBP_GVL_WAIT, .kind = RBP_FINDING_GVL },
};

/* The largest finding on a pool that these workers wait for, or NULL. More of them would only wait longer. */
static struct rbp_finding *pool_of(const struct rbp_capacity *capacity, const rbp_findings *findings)
{
	RBP_VEC_EACH(finding, findings)
		if (finding->kind == RBP_FINDING_POOL && capacity->pool_ns >= finding->lost_ns / 2)
			return finding;
	return NULL;
}

/* The finding that has the same cause as the queue, or that is mostly of waits in the queue; or NULL. */
static struct rbp_finding *twin_of(const struct rbp_capacity *capacity, const struct contention *contention,
				   const rbp_findings *findings)
{
	const struct rbp_workers *workers = &capacity->workers;
	struct rbp_finding *twin = rbp_finding_of(findings, contention->kind);
	struct rbp_finding *pool = contention->kind == RBP_FINDING_POOL ? pool_of(capacity, findings) : NULL;
	const struct rbp_state_times *own = capacity->limit == contention->limit ? &workers->busy : &workers->between;
	int64_t shared_ns = own->ns[contention->state];

	if (pool)
		return pool;
	rbp_value_add(&shared_ns, workers->intake.ns[contention->state]);
	return twin && shared_ns >= twin->lost_ns / 2 ? twin : NULL;
}

/* For a finding that has just got one more detail. */
static void keep_advice_last(struct rbp_finding *finding)
{
	struct rbp_detail *last = &finding->details.items[finding->details.count - 1], added = *last;

	if (finding->details.count > 1 && last[-1].role == RBP_ROLE_TRY) {
		*last = last[-1];
		last[-1] = added;
	}
}

/* Of two findings with one cause the larger stays. But a lock's or a pool's always does, as it names the holder. */
static bool is_told_by_twin(const struct rbp_capacity *capacity, const rbp_findings *findings)
{
	for (size_t i = 0; i < ARRAY_SIZE(contentions); i++) {
		struct rbp_finding *twin = twin_of(capacity, &contentions[i], findings);

		if (!twin || (twin->lost_ns < capacity->shortage_ns && contentions[i].state != RBP_LOCK))
			continue;
		rbp_finding_add_detail(twin, RBP_ROLE_VICTIM, "%ss in the queue meanwhile: %s waiting for a free %s",
				       rbp_request_noun(capacity->workers.server->kind),
				       rbp_duration_text(capacity->shortage_ns).text,
				       rbp_worker_noun(&capacity->workers));
		keep_advice_last(twin);
		return true;
	}
	return false;
}

/* Removes them. Returns what is left to say of them, or NULL; the caller frees it. */
static char *absorb_twins(const struct rbp_capacity *capacity, rbp_findings *findings)
{
	char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(contentions); i++) {
		struct rbp_finding *twin = twin_of(capacity, &contentions[i], findings);

		if (!twin)
			continue;
		if (capacity->limit == contentions[i].limit)
			rbp_sentence_add(&text, ", and spent %s %s",
					 rbp_duration_text(capacity->workers.busy.ns[contentions[i].state]).text,
					 rbp_state_activity(contentions[i].state));
		rbp_finding_remove(findings, twin);
	}
	return text;
}

static int by_time_lost(const void *a, const void *b)
{
	return RBP_COMPARE(((const struct rbp_group_time *)b)->ns, ((const struct rbp_group_time *)a)->ns);
}

static void add_victims(struct rbp_finding *finding, const struct rbp_analysis *analysis,
			const struct rbp_capacity *capacity)
{
	double share = (double)capacity->shortage_ns / (double)capacity->load.queue_ns;

	RBP_VEC_EACH(requests, &analysis->requests) {
		const struct rbp_group *group = rbp_endpoint_group(&analysis->breakdown, requests->name);

		if (group && requests->kind == capacity->workers.server->kind && requests->queue_ns)
			RBP_VEC_PUSH(&finding->victims,
				     { .group = group, .ns = rbp_whole(share * (double)requests->queue_ns) });
	}
	RBP_VEC_SORT(&finding->victims, by_time_lost);
}

/* The endpoint that keeps the workers in use most. There is one, since requests queued. */
static const struct rbp_endpoint_requests *busiest_endpoint(const struct rbp_analysis *analysis,
							    enum rbp_request_kind kind)
{
	const struct rbp_endpoint_requests *requests = analysis->requests.items;

	while (requests->kind != kind)
		requests++;
	return requests;
}

static void add_queue(const struct rbp_analysis *analysis, const struct rbp_capacity *capacity, rbp_findings *findings)
{
	const struct rbp_load *load = &capacity->load;
	enum rbp_request_kind kind = capacity->workers.server->kind;
	const struct rbp_endpoint_requests *busiest = busiest_endpoint(analysis, kind);
	const char *endpoint = rbp_profile_text(analysis->profile, busiest->name);
	RBP_CLEANUP(rbp_free) char *contention = absorb_twins(capacity, findings);
	RBP_CLEANUP(rbp_free) char *use = rbp_workers_use_text(&capacity->workers);
	RBP_CLEANUP(rbp_free) char *name = rbp_name_text(endpoint);
	struct rbp_finding *finding = rbp_finding_add(
		findings, RBP_FINDING_QUEUE, capacity->shortage_ns, "--type wall --endpoint",
		"%s waiting for a free %s: %s a %s, %.0f%% of its time from arrival to end",
		rbp_duration_text(capacity->shortage_ns).text, rbp_worker_noun(&capacity->workers),
		rbp_duration_text(capacity->shortage_ns / load->queue_count).text, rbp_request_noun(kind),
		100 * (double)capacity->shortage_ns / ((double)load->queue_ns + (double)load->total_ns));

	if (capacity->percent_in_use_under_load >= rbp_percent_in_use(&capacity->workers) + NOTABLE_POINTS)
		rbp_sentence_add(&use, " (%.0f%% under load)", capacity->percent_in_use_under_load);
	rbp_shell_append(&finding->arguments, endpoint);
	rbp_finding_add_detail(finding, RBP_ROLE_CAUSE, "%s%s; %s took %.0f%% of the time", use, contention ?: "", name,
			       rbp_percent(busiest->total_ns, load->total_ns));
	rbp_finding_add_detail(finding, RBP_ROLE_TRY, "%s", capacity->advice);
	add_victims(finding, analysis, capacity);
	finding->capacity = capacity;
}

void rbp_find_queues(const struct rbp_analysis *analysis, rbp_findings *findings)
{
	RBP_VEC_EACH(capacity, &analysis->capacities)
		if (rbp_loss_is_long(analysis, (double)capacity->shortage_ns, LEAST_PERCENT_OF_DURATION) &&
		    !is_told_by_twin(capacity, findings))
			add_queue(analysis, capacity, findings);
}
