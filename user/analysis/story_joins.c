/*
 * Steps are joined in two passes.
 *
 * The first finds loops. Straight code passes each of its lines once, so a frame that is left and then seen again,
 * under the same callers, is in a loop, and its visits are joined with what lies between them. But a loop's rounds can
 * differ: one may hold a long call that no other has. Code that is seen in only one visit, or only between two, and
 * takes much of the loop's time, is an outlier. Nothing is joined across it.
 *
 * The second joins neighbouring phases, the cheapest pair first: those at one line and in one state, those that too few
 * ticks tell apart, those too brief to matter, and then any until few enough are left. A pair is cheap if it is short
 * and has many callers in common, so the long phases stay as they are.
 */
#include "analysis/story_joins.h"

#include "analysis/app_line.h"
#include "analysis/labels.h"

/* Both passes take quadratic time. rbperf records far fewer steps; more are joined evenly. */
#define MAX_STEPS 512
#define OUTLIER_PARTS 20 /* an outlier has at least one in so many of its loop's time */
#define FEW_TICKS 2
/* A phase is brief if it is under both. */
#define BRIEF_NS (2 * (int64_t)RBP_MS)
#define BRIEF_PARTS 100
/* In the key of a site. */
#define WITH_CALLEES RBP_STATES

/* The indexes of neighbouring steps. */
struct span {
	size_t first, last;
};

/* A frame under its callers: as a step's own line, in one kind of wait or in none; or with all that it calls. */
struct site {
	struct site_key {
		uint32_t frame, state;
	} key;
	RBP_VEC(struct span) visits;
	int64_t ns;
	uint64_t ticks;
	bool has_wait;
	size_t turn; /* when it was last seen, counted in steps that have a stack */
};

struct phase {
	struct rbp_stretch stretch;
	int64_t ns;
	uint64_t ticks;
	bool has_wait;
	const struct rbp_step *longest; /* of those that have a stack, if any has */
};

typedef RBP_VEC(struct phase) phase_list;

struct joiner {
	const struct rbp_responsible *responsible;
	struct rbp_stretch all;
	bool *follows; /* for each step, whether it is in the phase of the one before */
	struct rbp_table sites;
};

/* Waiting for a core is none: that can befall any code, and says nothing of what it does. */
static bool is_wait(enum rbp_state state)
{
	return state != RBP_RUNNING && state != RBP_GC && state != RBP_RUNNABLE;
}

static uint64_t ticks_of(const struct rbp_step *step)
{
	return step->state == RBP_RUNNING || step->state == RBP_GC ? step->samples : 0;
}

static bool has_stack(const struct joiner *joiner, const struct rbp_step *step)
{
	return !rbp_is_stackless(joiner->responsible->profile, step->stack);
}

static uint32_t frame_of(const struct joiner *joiner, const struct rbp_step *step)
{
	return joiner->responsible->frames[step->stack];
}

static const struct rbp_stack *node_of(const struct joiner *joiner, uint32_t stack)
{
	return rbp_profile_stack_at(joiner->responsible->profile, stack);
}

/* A step without a stack may well be under the same callers as its neighbours, so it does not end their visit. */
static void visit(struct joiner *joiner, struct site_key key, size_t index, size_t turn)
{
	const struct rbp_step *step = &joiner->all.steps[index];
	struct site *site = rbp_table_get(&joiner->sites, &key, NULL);
	struct span *latest = site->visits.count ? &site->visits.items[site->visits.count - 1] : NULL;

	if (latest && (key.state == WITH_CALLEES ? site->turn + 1 == turn : latest->last + 1 == index))
		latest->last = index;
	else
		RBP_VEC_PUSH(&site->visits, { index, index });
	site->turn = turn;
	rbp_value_add(&site->ns, step->ns);
	site->ticks += ticks_of(step);
	site->has_wait |= is_wait(step->state);
}

static void find_sites(struct joiner *joiner)
{
	size_t turn = 0;

	for (size_t i = 0; i < joiner->all.count; i++) {
		const struct rbp_step *step = &joiner->all.steps[i];
		uint32_t frame = frame_of(joiner, step);

		visit(joiner, (struct site_key){ frame, is_wait(step->state) ? step->state : RBP_RUNNING }, i, turn);
		if (!has_stack(joiner, step))
			continue;
		turn++;
		for (int left = RBP_MAX_OWN_FRAMES; frame && left; left--) {
			visit(joiner, (struct site_key){ frame, WITH_CALLEES }, i, turn);
			frame = rbp_own_caller(joiner->responsible, frame);
		}
	}
}

static struct span span_of(const struct site *site)
{
	return (struct span){ site->visits.items[0].first, site->visits.items[site->visits.count - 1].last };
}

static int64_t length_of(const struct joiner *joiner, struct span span)
{
	int64_t ns = 0;

	for (size_t i = span.first; i <= span.last; i++)
		rbp_value_add(&ns, joiner->all.steps[i].ns);
	return ns;
}

/* For each step, the earliest end of a possible outlier that begins there; or SIZE_MAX. The caller frees them. */
static size_t *find_outliers(const struct joiner *joiner, int64_t least_ns)
{
	size_t *ends = rbp_alloc(joiner->all.count, sizeof(*ends));

	for (size_t i = 0; i < joiner->all.count; i++)
		ends[i] = SIZE_MAX;
	RBP_TABLE_EACH(struct site, site, &joiner->sites) {
		struct span span = span_of(site);

		if (site->ns >= least_ns && (site->has_wait || site->ticks > FEW_TICKS))
			ends[span.first] = RBP_MIN(ends[span.first], span.last);
	}
	return ends;
}

static bool has_outlier(const size_t *ends, struct span span)
{
	for (size_t i = span.first; i <= span.last; i++)
		if (ends[i] <= span.last)
			return true;
	return false;
}

static void join_visits(struct joiner *joiner, const struct site *site)
{
	RBP_CLEANUP(rbp_free) size_t *ends = find_outliers(joiner, length_of(joiner, span_of(site)) / OUTLIER_PARTS);

	for (const struct span *next = site->visits.items + 1; next < site->visits.items + site->visits.count; next++) {
		const struct span *before = next - 1;

		if (has_outlier(ends, *before) || has_outlier(ends, *next) ||
		    has_outlier(ends, (struct span){ before->last + 1, next->first - 1 }))
			continue;
		for (size_t i = before->first + 1; i <= next->last; i++)
			joiner->follows[i] = true;
	}
}

/* A chain of callers that have the same steps is one loop, and need be judged only once. */
static void join_loops(struct joiner *joiner)
{
	struct judged {
		struct span span;
		size_t visits;
		int64_t ns;
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table judged = RBP_SET(struct judged);

	find_sites(joiner);
	RBP_TABLE_EACH(struct site, site, &joiner->sites) {
		bool is_new;

		if (site->visits.count < 2 || rbp_is_stackless(joiner->responsible->profile, site->key.frame))
			continue;
		rbp_table_get(&judged, &(struct judged){ span_of(site), site->visits.count, site->ns }, &is_new);
		if (is_new)
			join_visits(joiner, site);
	}
	RBP_TABLE_EACH(struct site, site, &joiner->sites)
		RBP_VEC_FREE(&site->visits);
	rbp_table_clear(&joiner->sites);
}

static void join_evenly(struct joiner *joiner)
{
	size_t stride = joiner->all.count / MAX_STEPS + 1;

	for (size_t i = 0; i < joiner->all.count; i++)
		joiner->follows[i] = i % stride != 0;
}

static void append(const struct joiner *joiner, struct phase *phase, const struct phase *next)
{
	int order = RBP_COMPARE(has_stack(joiner, next->longest), has_stack(joiner, phase->longest))
			    ?: RBP_COMPARE(next->longest->ns, phase->longest->ns);

	phase->stretch.count += next->stretch.count;
	rbp_value_add(&phase->ns, next->ns);
	phase->ticks += next->ticks;
	phase->has_wait |= next->has_wait;
	if (order > 0)
		phase->longest = next->longest;
}

static phase_list first_phases(const struct joiner *joiner)
{
	phase_list phases = { 0 };

	for (size_t i = 0; i < joiner->all.count; i++) {
		const struct rbp_step *step = &joiner->all.steps[i];
		struct phase phase = { .stretch = { step, 1 },
				       .ns = step->ns,
				       .ticks = ticks_of(step),
				       .has_wait = is_wait(step->state),
				       .longest = step };

		if (phases.count && joiner->follows[i])
			append(joiner, &phases.items[phases.count - 1], &phase);
		else
			RBP_VEC_PUSH(&phases, phase);
	}
	return phases;
}

static bool are_alike(const struct joiner *joiner, const struct rbp_step *a, const struct rbp_step *b)
{
	return a->state == b->state && rbp_app_line_of(joiner->responsible, frame_of(joiner, a)).location ==
					       rbp_app_line_of(joiner->responsible, frame_of(joiner, b)).location;
}

/*
 * Whether `inner` says too little to stand apart from `outer`. It is a wait for a core on waking from outer's wait. Or
 * outer is on a CPU, and it is a tick or two within the same call of outer's method, or time that no tick has hit.
 */
static bool is_stray_within(const struct joiner *joiner, const struct phase *inner, const struct phase *outer)
{
	const struct rbp_profile *profile = joiner->responsible->profile;
	uint32_t method = frame_of(joiner, outer->longest), frame = frame_of(joiner, inner->longest);

	if (inner->ticks > FEW_TICKS || inner->has_wait)
		return false;
	if (is_wait(outer->longest->state))
		return !inner->ticks && frame == method;
	if (!has_stack(joiner, inner->longest))
		return true;
	for (int left = RBP_MAX_OWN_FRAMES; frame && left; left--, frame = rbp_own_caller(joiner->responsible, frame))
		if (node_of(joiner, frame)->parent == node_of(joiner, method)->parent &&
		    rbp_profile_leaf(profile, frame) == rbp_profile_leaf(profile, method))
			return true;
	return false;
}

/* A frame's id is above its callers'. */
static int callers_in_common(const struct joiner *joiner, const struct rbp_step *a, const struct rbp_step *b)
{
	uint32_t first = frame_of(joiner, a), second = frame_of(joiner, b);
	int count = 0;

	for (int left = 2 * RBP_MAX_OWN_FRAMES; first && second && left; left--) {
		uint32_t inner = RBP_MAX(first, second);

		count += first == second;
		first = first == inner ? rbp_own_caller(joiner->responsible, first) : first;
		second = second == inner ? rbp_own_caller(joiner->responsible, second) : second;
	}
	return count;
}

/* Of a phase and the next. */
struct pair {
	double cost;
	bool belongs_together;
};

static struct pair pair_of(const struct joiner *joiner, const struct phase *first, int64_t brief_ns)
{
	const struct phase *second = first + 1;

	if (are_alike(joiner, first->longest, second->longest) || is_stray_within(joiner, first, second) ||
	    is_stray_within(joiner, second, first))
		return (struct pair){ .cost = 0, .belongs_together = true };
	return (struct pair){ .cost = ((double)first->ns + (double)second->ns) /
				      (1 + callers_in_common(joiner, first->longest, second->longest)),
			      .belongs_together = RBP_MIN(first->ns, second->ns) < brief_ns };
}

/* The index of the cheapest pair that belongs together, or else of any if `must`; or `count` for none. */
static size_t cheapest_pair(const struct pair *pairs, size_t count, bool must)
{
	size_t best = count;

	for (size_t i = 0; i < count; i++) {
		if (!must && !pairs[i].belongs_together)
			continue;
		bool is_same_class = best < count && pairs[i].belongs_together == pairs[best].belongs_together;

		if (best == count || (is_same_class ? pairs[i].cost < pairs[best].cost : pairs[i].belongs_together))
			best = i;
	}
	return best;
}

static void join_neighbours(const struct joiner *joiner, phase_list *phases, size_t most)
{
	RBP_CLEANUP(rbp_free) struct pair *pairs = rbp_alloc(phases->count, sizeof(*pairs));
	int64_t brief_ns = length_of(joiner, (struct span){ 0, joiner->all.count - 1 }) / BRIEF_PARTS;

	brief_ns = RBP_MIN(brief_ns, BRIEF_NS);
	for (size_t i = 0; i + 1 < phases->count; i++)
		pairs[i] = pair_of(joiner, &phases->items[i], brief_ns);
	while (phases->count > 1) {
		size_t at = cheapest_pair(pairs, phases->count - 1, phases->count > most);

		if (at == phases->count - 1)
			return;
		append(joiner, &phases->items[at], &phases->items[at + 1]);
		phases->count--;
		for (size_t i = at + 1; i < phases->count; i++) {
			phases->items[i] = phases->items[i + 1];
			pairs[i] = pairs[i + 1];
		}
		for (size_t i = at ? at - 1 : 0; i <= at && i + 1 < phases->count; i++)
			pairs[i] = pair_of(joiner, &phases->items[i], brief_ns);
	}
}

rbp_stretches rbp_steps_join(const struct rbp_responsible *responsible, struct rbp_stretch all, size_t most)
{
	rbp_stretches stretches = { 0 };

	if (!all.count)
		return stretches;
	RBP_CLEANUP(rbp_free) bool *follows = rbp_alloc(all.count, sizeof(*follows));
	struct joiner joiner = {
		.responsible = responsible, .all = all, .follows = follows, .sites = RBP_TABLE(struct site, key)
	};

	if (all.count > MAX_STEPS)
		join_evenly(&joiner);
	else
		join_loops(&joiner);
	phase_list phases = first_phases(&joiner);

	join_neighbours(&joiner, &phases, most);
	RBP_VEC_EACH(phase, &phases)
		RBP_VEC_PUSH(&stretches, phase->stretch);
	RBP_VEC_FREE(&phases);
	return stretches;
}
