/*
 * Each slow request is compared with the baseline, which is the mean of its endpoint's kept requests near the median.
 *
 * First by state. Its extra time is its own (on a CPU, or in waits that its code asked for), or went to a lock, the GVL
 * or the collector. More work of its own brings more of the last two with it, so its own time is looked at before them.
 * A wait for a core is the machine's doing, and is never a cause.
 *
 * Then by code. A method has the time of all that it calls, so several on one stack have most of the extra time, and
 * the innermost of them is the cause. For a wait that has a holder, the stacks are the holder's. The request with the
 * most exact cause then gathers all the others in which that method has a good part of the extra time.
 */
#include "analysis/tails.h"

#include <math.h>

#include "analysis/percent.h"
#include "analysis/tally.h"
#include "profile/names.h"

#define LEAST_REQUESTS 10 /* for a median to mean something */
#define LEAST_EXTRA_NS (50 * (double)RBP_MS) /* that a person would notice */
#define SLOW_FACTOR 2 /* times the median */
#define NEAR_FACTOR 1.5 /* likewise, for the baseline */
#define OWN_FACTOR 2 /* the least extra time of a request's own, in times that of the baseline */
/* Of a request's extra time: for a method to be its cause, and for it to join others that have this cause. */
#define CAUSE_SHARE 0.6
#define JOINING_SHARE 0.33
#define LATE_SHARE 0.25 /* of the ordinary requests, which have ended before a late one begins */
#define MAX_KEPT 1000 /* of one endpoint that are looked at */
#define MAX_DEPTH 512 /* likewise, of one stack's frames */

/* The sorts of extra time. */
enum sort {
	SORT_OWN,
	SORT_LOCK,
	SORT_GVL,
	SORT_GC,
	SORTS,
};

static const enum rbp_state sort_states[SORTS] = {
	[SORT_LOCK] = RBP_LOCK, [SORT_GVL] = RBP_GVL_WAIT, [SORT_GC] = RBP_GC
};

/* A step of a request, or a holder of one. */
struct piece {
	uint32_t stack, endpoint, thread_name;
	enum rbp_state state;
	int64_t ns;
};

typedef RBP_VEC(struct piece) pieces;
typedef RBP_VEC(const struct rbp_kept_request *) request_list;

struct method_time {
	uint32_t function;
	const struct piece *last; /* a recursive method counts once for each piece */
	double ns, depth_ns; /* the latter is weighed by the number of frames below it */
};

struct slow {
	const struct rbp_kept_request *request;
	enum sort sort;
	double extra_ns; /* of that sort */
	struct rbp_table methods;
	uint32_t cause; /* a function, or 0 */
	double cause_depth;
	bool is_late, is_taken;
};

struct comparison {
	const struct rbp_responsible *responsible;
	const struct rbp_endpoint_requests *endpoint;
	double median_ns, least_slow_ns;
	request_list kept, baseline;
	double baseline_ns[SORTS];
	struct rbp_table baseline_methods[SORTS];
	RBP_VEC(struct slow) slow;
};

static void pieces_free(pieces *list)
{
	RBP_VEC_FREE(list);
}

static void comparison_clear(struct comparison *comparison)
{
	RBP_VEC_FREE(&comparison->kept);
	RBP_VEC_FREE(&comparison->baseline);
	for (enum sort sort = 0; sort < SORTS; sort++)
		rbp_table_clear(&comparison->baseline_methods[sort]);
	RBP_VEC_EACH(slow, &comparison->slow)
		rbp_table_clear(&slow->methods);
	RBP_VEC_FREE(&comparison->slow);
}

static bool is_of_sort(enum rbp_state state, enum sort sort)
{
	return sort == SORT_OWN ? rbp_state_is_own(state) : state == sort_states[sort];
}

static double time_of(const struct rbp_kept_request *request, enum sort sort)
{
	double ns = 0;

	RBP_VEC_EACH(step, &request->steps)
		ns += is_of_sort(step->state, sort) ? (double)step->ns : 0;
	return ns;
}

static pieces pieces_of(const struct rbp_kept_request *request, enum sort sort)
{
	pieces list = { 0 };

	RBP_VEC_EACH(holder, &request->holders)
		if (is_of_sort(holder->state, sort))
			RBP_VEC_PUSH(&list, { .stack = holder->stack,
					      .endpoint = holder->endpoint,
					      .thread_name = holder->thread_name,
					      .state = holder->state,
					      .ns = holder->ns });
	RBP_VEC_EACH(step, &request->steps)
		if (is_of_sort(step->state, sort) && !rbp_state_has_holder(step->state))
			RBP_VEC_PUSH(&list, { .stack = step->stack, .state = step->state, .ns = step->ns });
	return list;
}

/* The next frame outwards that can be a cause; 0 after the last. */
static uint32_t outer_frame(const struct rbp_responsible *responsible, uint32_t frame)
{
	return responsible->frames[rbp_profile_stack_at(responsible->profile, frame)->parent];
}

static void add_methods(struct rbp_table *methods, const struct rbp_responsible *responsible,
			const struct rbp_kept_request *request, enum sort sort)
{
	RBP_CLEANUP(pieces_free) pieces list = pieces_of(request, sort);

	RBP_VEC_EACH(piece, &list) {
		uint32_t frame = responsible->frames[piece->stack];

		for (int depth = 0; frame && depth < MAX_DEPTH; depth++, frame = outer_frame(responsible, frame)) {
			uint32_t function = rbp_profile_leaf(responsible->profile, frame);
			struct method_time *method = rbp_table_get(methods, &function, NULL);

			if (method->last == piece || rbp_leaf_rank(responsible, frame) == RBP_RANK_NO_SOURCE)
				continue;
			method->last = piece;
			method->ns += (double)piece->ns;
			method->depth_ns += depth * (double)piece->ns;
		}
	}
	RBP_TABLE_EACH(struct method_time, method, methods)
		method->last = NULL;
}

static void add_baseline(struct comparison *comparison)
{
	for (enum sort sort = 0; sort < SORTS; sort++) {
		comparison->baseline_methods[sort] = RBP_TABLE(struct method_time, function);
		RBP_VEC_EACH(request, &comparison->baseline) {
			comparison->baseline_ns[sort] += time_of(*request, sort) / (double)comparison->baseline.count;
			add_methods(&comparison->baseline_methods[sort], comparison->responsible, *request, sort);
		}
	}
}

/* SORTS if none has enough. */
static enum sort sort_of_extra_time(const struct comparison *comparison, const struct rbp_kept_request *request)
{
	double extra_ns[SORTS], half_ns = ((double)request->duration_ns - comparison->median_ns) / 2;

	for (enum sort sort = 0; sort < SORTS; sort++)
		extra_ns[sort] = time_of(request, sort) - comparison->baseline_ns[sort];
	if (extra_ns[SORT_OWN] >= fmax(LEAST_EXTRA_NS, OWN_FACTOR * comparison->baseline_ns[SORT_OWN]) &&
	    extra_ns[SORT_OWN] >= extra_ns[SORT_LOCK])
		return SORT_OWN;
	enum sort sort = SORT_LOCK;

	while (sort < SORTS && extra_ns[sort] < fmax(LEAST_EXTRA_NS, half_ns))
		sort++;
	return sort;
}

/* The extra time of the request that is in this method. */
static double extra_in(const struct comparison *comparison, const struct slow *slow, uint32_t function)
{
	const struct method_time *own = rbp_table_find(&slow->methods, &function);
	const struct method_time *usual = rbp_table_find(&comparison->baseline_methods[slow->sort], &function);

	return (own ? own->ns : 0) - (usual ? usual->ns / (double)comparison->baseline.count : 0);
}

static void find_cause(const struct comparison *comparison, struct slow *slow)
{
	add_methods(&slow->methods, comparison->responsible, slow->request, slow->sort);
	RBP_TABLE_EACH(struct method_time, method, &slow->methods) {
		if (extra_in(comparison, slow, method->function) < CAUSE_SHARE * slow->extra_ns ||
		    method->depth_ns / method->ns >= slow->cause_depth)
			continue;
		slow->cause = method->function;
		slow->cause_depth = method->depth_ns / method->ns;
	}
}

/* A process's first requests load code and open connections. Only the kept requests can show that one came later. */
static bool is_late(const struct comparison *comparison, const struct rbp_kept_request *request)
{
	size_t ordinary = 0, earlier = 0;

	RBP_VEC_EACH(item, &comparison->kept) {
		const struct rbp_kept_request *other = *item;
		bool is_earlier = (double)other->start_ns + (double)other->duration_ns <= (double)request->start_ns;

		if (is_earlier && other->pid == request->pid && (double)other->duration_ns < comparison->least_slow_ns)
			return true;
		ordinary += other->is_ordinary;
		earlier += other->is_ordinary && is_earlier;
	}
	return (double)earlier >= LATE_SHARE * (double)ordinary;
}

static void add_slow(struct comparison *comparison, const struct rbp_kept_request *request)
{
	struct slow slow = { .request = request,
			     .sort = sort_of_extra_time(comparison, request),
			     .methods = RBP_TABLE(struct method_time, function),
			     .cause_depth = MAX_DEPTH,
			     .is_late = is_late(comparison, request) };

	if (slow.sort == SORTS)
		return;
	slow.extra_ns = time_of(request, slow.sort) - comparison->baseline_ns[slow.sort];
	/* A collection falls on whichever line allocates next. */
	if (slow.sort != SORT_GC)
		find_cause(comparison, &slow);
	RBP_VEC_PUSH(&comparison->slow, slow);
}

/* The line of this method that the stack is at. All zeros if it is not in that method. */
static struct rbp_app_line line_in(const struct rbp_responsible *responsible, uint32_t stack, uint32_t function)
{
	const struct rbp_profile *profile = responsible->profile;
	uint32_t callee = 0;

	if (rbp_profile_leaf(profile, responsible->frames[stack]) == function)
		return rbp_app_line_of(responsible, stack);
	for (uint32_t at = stack, depth = 0; at && depth < MAX_DEPTH;
	     at = rbp_profile_stack_at(profile, at)->parent, depth++) {
		if (rbp_profile_leaf(profile, at) == function)
			return (struct rbp_app_line){ .location = rbp_profile_stack_at(profile, at)->location,
						      .call = callee };
		callee = rbp_profile_leaf(profile, at);
	}
	return (struct rbp_app_line){ 0 };
}

/*
 * Adds the request's time in the seed's cause, times `weight`. For holders, the group and the victim are their names.
 */
static void add_lines(struct rbp_tally *lines, const struct comparison *comparison, const struct slow *seed,
		      const struct rbp_kept_request *request, double weight)
{
	RBP_CLEANUP(pieces_free) pieces list = pieces_of(request, seed->sort);

	RBP_VEC_EACH(piece, &list) {
		struct rbp_app_line line = line_in(comparison->responsible, piece->stack, seed->cause);
		uint32_t key[RBP_ASPECTS] = { [RBP_BY_LINE] = line.location,
					      [RBP_BY_LEAF] = line.call,
					      [RBP_BY_STATE] = piece->state,
					      [RBP_BY_GROUP] = piece->endpoint,
					      [RBP_BY_VICTIM] = piece->thread_name };

		if (line.location)
			rbp_tally_add(lines, key, rbp_whole(weight * (double)piece->ns));
	}
}

static void name_line(struct rbp_tail *tail, const struct rbp_tally *lines)
{
	struct rbp_share line = rbp_tally_heaviest(lines, RBP_BY_LINE);
	RBP_CLEANUP(rbp_tally_clear) struct rbp_tally there = rbp_tally_where(lines, RBP_BY_LINE, line.key);
	struct rbp_share call = rbp_tally_heaviest(&there, RBP_BY_LEAF);

	tail->line = (struct rbp_app_line){ .location = line.key, .call = call.value > line.value / 2 ? call.key : 0 };
	tail->state = rbp_tally_heaviest(&there, RBP_BY_STATE).key;
	tail->holder_endpoint = rbp_tally_heaviest(&there, RBP_BY_GROUP).key;
	tail->holder_thread_name = rbp_tally_heaviest(&there, RBP_BY_VICTIM).key;
}

/* How many requests of this length or more there were for each that was kept, and how much longer than the median. */
static void extrapolate(struct rbp_tail *tail, const struct comparison *comparison, double least_ns, double cause_ns)
{
	double count = 0, extra_ns = 0, kept = 0, kept_extra_ns = 0;

	RBP_VEC_EACH(bucket, &comparison->endpoint->buckets) {
		if ((double)bucket->latency_ns < least_ns)
			continue;
		count += (double)bucket->count;
		extra_ns += (double)bucket->count * ((double)bucket->latency_ns - comparison->median_ns);
	}
	RBP_VEC_EACH(request, &comparison->kept) {
		if ((double)rbp_latency_bucket((*request)->duration_ns) < least_ns)
			continue;
		kept++;
		kept_extra_ns += (double)(*request)->duration_ns - comparison->median_ns;
	}
	bool has_more = kept > 0 && count > kept;

	tail->count = has_more ? rbp_whole(round((double)tail->kept * count / kept)) : tail->kept;
	tail->lost_ns = rbp_whole(has_more ? cause_ns * fmax(extra_ns / kept_extra_ns, 1) : cause_ns);
}

static struct rbp_tail gather(struct comparison *comparison, const struct slow *seed)
{
	struct rbp_tail tail = { .endpoint = comparison->endpoint, .state = sort_states[seed->sort] };
	RBP_CLEANUP(rbp_tally_clear) struct rbp_tally lines = rbp_tally_new();
	double total_ns = 0, cause_ns = 0, shortest_ns = 0;

	RBP_VEC_EACH(slow, &comparison->slow) {
		if (slow->is_taken || slow->sort != seed->sort)
			continue;
		double ns =
			seed->cause ? fmin(extra_in(comparison, slow, seed->cause), slow->extra_ns) : slow->extra_ns;

		if (ns < JOINING_SHARE * slow->extra_ns)
			continue;
		slow->is_taken = true;
		tail.slowest = tail.slowest ?: slow->request;
		tail.kept++;
		tail.late += slow->is_late;
		tail.most_late_cause_ns = RBP_MAX(tail.most_late_cause_ns, slow->is_late ? rbp_whole(ns) : 0);
		shortest_ns = (double)slow->request->duration_ns;
		total_ns += shortest_ns;
		cause_ns += ns;
		if (seed->cause)
			add_lines(&lines, comparison, seed, slow->request, 1);
	}
	tail.mean_ns = rbp_whole(total_ns / (double)tail.kept);
	tail.percent_explained = fmin(100 * cause_ns / (total_ns - (double)tail.kept * comparison->median_ns), 100);
	extrapolate(&tail, comparison, fmax(comparison->least_slow_ns, shortest_ns / 2), cause_ns);
	if (!seed->cause)
		return tail;
	RBP_VEC_EACH(request, &comparison->baseline)
		add_lines(&lines, comparison, seed, *request, -(double)tail.kept / (double)comparison->baseline.count);
	name_line(&tail, &lines);
	return tail;
}

/* Of those that are left, the late request with the most exact cause; or NULL. Its own time must have a cause. */
static const struct slow *next_seed(const struct comparison *comparison)
{
	const struct slow *seed = NULL;

	RBP_VEC_EACH(slow, &comparison->slow)
		if (!slow->is_taken && slow->is_late && (slow->cause || slow->sort != SORT_OWN) &&
		    (!seed || slow->cause_depth < seed->cause_depth))
			seed = slow;
	return seed;
}

/* `kept` are the endpoint's, the slowest first. The comparison takes them over. */
static void compare(rbp_tails *tails, const struct rbp_responsible *responsible,
		    const struct rbp_endpoint_requests *endpoint, request_list kept)
{
	double median_ns = (double)rbp_requests_percentile(endpoint, 50);
	RBP_CLEANUP(comparison_clear)
	struct comparison comparison = { .responsible = responsible,
					 .endpoint = endpoint,
					 .median_ns = median_ns,
					 .least_slow_ns = fmax(SLOW_FACTOR * median_ns, median_ns + LEAST_EXTRA_NS),
					 .kept = kept };

	RBP_VEC_EACH(request, &kept)
		if ((*request)->is_ordinary && (double)(*request)->duration_ns <= NEAR_FACTOR * median_ns)
			RBP_VEC_PUSH(&comparison.baseline, *request);
	if (!comparison.baseline.count || (double)kept.items[0]->duration_ns < comparison.least_slow_ns)
		return;
	add_baseline(&comparison);
	RBP_VEC_EACH(request, &kept)
		if ((double)(*request)->duration_ns >= comparison.least_slow_ns)
			add_slow(&comparison, *request);
	for (const struct slow *seed; (seed = next_seed(&comparison));)
		RBP_VEC_PUSH(tails, gather(&comparison, seed));
}

struct shelf {
	uint32_t endpoint;
	request_list kept;
};

rbp_tails rbp_tails_of(const struct rbp_responsible *responsible, const rbp_requests *requests,
		       const rbp_kept_requests *kept)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table shelves = RBP_TABLE(struct shelf, endpoint);
	rbp_tails tails = { 0 };

	/* The requests under this name have nothing in common. */
	uint32_t others = rbp_profile_find_string(responsible->profile, RBP_OTHER_ENDPOINTS);

	RBP_VEC_EACH(endpoint, requests)
		if (endpoint->count >= LEAST_REQUESTS && endpoint->name != others)
			rbp_table_get(&shelves, &endpoint->name, NULL);
	RBP_VEC_EACH(request, kept) {
		struct shelf *shelf = rbp_table_find(&shelves, &request->endpoint);

		if (shelf && shelf->kept.count < MAX_KEPT)
			RBP_VEC_PUSH(&shelf->kept, request);
	}
	RBP_VEC_EACH(endpoint, requests) {
		const struct shelf *shelf = rbp_table_find(&shelves, &endpoint->name);

		if (shelf)
			compare(&tails, responsible, endpoint, shelf->kept);
	}
	return tails;
}

void rbp_tails_free(rbp_tails *tails)
{
	RBP_VEC_FREE(tails);
}
