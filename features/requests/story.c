#include "features/requests/story.h"

#include <math.h>
#include <string.h>

#include "account/accounting.h"
#include "features/requests/abi/records.h"
#include "profile/names.h"

#define MAX_PIECES 1024 /* while the request runs */
#define LONG_WAIT_NS (5 * RBP_MS) /* a tick on one side of such a wait says nothing of the other */

static int by_start(const void *a, const void *b)
{
	const struct rbp_piece *first = a, *second = b;

	return RBP_COMPARE(first->start_ns, second->start_ns) ?: RBP_COMPARE(first->state, second->state);
}

static double weight_of(const struct rbp_piece *piece)
{
	return piece->ns + piece->unseen_ns;
}

/* The sum has the stack of one of the two, by a chance that follows their weights. */
static void join(struct rbp_piece *sum, const struct rbp_piece *piece)
{
	double chance = (double)(rbp_salted_hash(piece->start_ns, piece->stack) >> 11) / (double)(1ULL << 53);
	struct rbp_piece chosen = chance * (weight_of(sum) + weight_of(piece)) < weight_of(piece) ? *piece : *sum;

	chosen.start_ns = sum->start_ns;
	chosen.ns = sum->ns + piece->ns;
	chosen.unseen_ns = sum->unseen_ns + piece->unseen_ns;
	chosen.samples = sum->samples + piece->samples;
	*sum = chosen;
}

/* Joins light pieces of one state until they weigh `least`. None is joined across a heavy piece. */
static void join_light(rbp_pieces *pieces, double least)
{
	struct rbp_piece *open[RBP_STATES] = { 0 };
	size_t count = 0;

	RBP_VEC_EACH(piece, pieces) {
		struct rbp_piece **sum = &open[piece->state];

		if (weight_of(piece) >= least)
			memset(open, 0, sizeof(open));
		if (*sum) {
			join(*sum, piece);
		} else {
			*sum = &pieces->items[count++];
			**sum = *piece;
		}
		*sum = weight_of(*sum) < least ? *sum : NULL;
	}
	pieces->count = count;
}

/* Sorts them, and leaves at most `most`. The heaviest stay as they are. */
static void thin(rbp_pieces *pieces, size_t most)
{
	double least = 1;

	RBP_VEC_SORT(pieces, by_start);
	RBP_VEC_EACH(piece, pieces)
		least += weight_of(piece) / (double)(2 * most);
	while (pieces->count > most) {
		join_light(pieces, least);
		least *= 1.5;
	}
}

static void add(rbp_pieces *pieces, struct rbp_piece piece)
{
	if (pieces->count == MAX_PIECES)
		thin(pieces, MAX_PIECES / 2);
	RBP_VEC_PUSH(pieces, piece);
}

/* The time on a CPU up to this point that no step has yet. */
static double take_running(struct rbp_story *story, uint64_t running_ns)
{
	uint64_t ns = rbp_excess(running_ns, story->given_ns);

	story->given_ns += ns;
	return (double)ns;
}

static void finish_tick(struct rbp_story *story)
{
	story->gc_ns += story->tick.state == RBP_GC ? story->tick.ns : 0;
	add(&story->steps, story->tick);
	story->tick.samples = 0;
}

void rbp_story_tick(struct rbp_story *story, struct rbp_moment at, uint32_t stack, enum rbp_state state)
{
	struct rbp_piece *tick = &story->tick;
	double ns = take_running(story, at.running_ns);

	if (tick->samples && (tick->stack != stack || tick->state != state)) {
		ns /= 2;
		tick->ns += ns;
		finish_tick(story);
	}
	if (!tick->samples)
		*tick = (struct rbp_piece){ .start_ns = at.ns - (int64_t)ns, .stack = stack, .state = state };
	tick->ns += ns;
	tick->samples++;
}

void rbp_story_end(struct rbp_story *story, struct rbp_moment at)
{
	double ns = take_running(story, at.running_ns);

	story->tick.ns += ns;
	if (story->tick.samples)
		finish_tick(story);
	else if (ns > 0)
		add(&story->steps,
		    (struct rbp_piece){ .start_ns = at.ns - (int64_t)ns, .ns = ns, .state = RBP_RUNNING });
}

void rbp_story_pause(struct rbp_story *story, struct rbp_moment at, uint64_t ns)
{
	if (ns >= LONG_WAIT_NS)
		rbp_story_end(story, at);
}

void rbp_story_wait(struct rbp_story *story, struct rbp_piece wait)
{
	/* Preemption comes as a tick does, at any point of the code that runs. */
	if (!wait.stack && wait.state == RBP_RUNNABLE && story->tick.samples)
		wait.stack = story->tick.stack;
	add(&story->steps, wait);
}

void rbp_story_holder(struct rbp_story *story, struct rbp_piece holder)
{
	add(&story->holders, holder);
}

void rbp_story_name_holder(struct rbp_story *story, uint32_t stand_in, uint32_t endpoint)
{
	RBP_VEC_EACH(holder, &story->holders)
		holder->endpoint = holder->endpoint == stand_in ? endpoint : holder->endpoint;
}

static bool is_long_wait(const struct rbp_piece *step)
{
	return step->state != RBP_RUNNING && step->state != RBP_GC && step->state != RBP_RUNNABLE &&
	       step->samples <= 1 && step->ns >= LONG_WAIT_NS;
}

/* A sampled short wait stands for others, but only for as many as there was time for between two long waits. */
static void fit_between(rbp_pieces *steps, size_t first, size_t end, double length_ns)
{
	double unseen_ns = 0;

	for (size_t i = first; i < end; i++) {
		length_ns -= steps->items[i].ns;
		unseen_ns += steps->items[i].unseen_ns;
	}
	for (size_t i = first; i < end && unseen_ns > 0; i++)
		steps->items[i].unseen_ns *= fmin(fmax(length_ns, 0) / unseen_ns, RBP_MAX_SCALE_UP);
}

static double time_in(const rbp_pieces *steps, size_t first, size_t end, enum rbp_state state)
{
	double ns = 0;

	for (size_t i = first; i < end; i++)
		ns += steps->items[i].state == state ? steps->items[i].ns : 0;
	return ns;
}

/* What the steps in a state are multiplied by, when they have `known_ns` of its exact time. */
static double scale_of(enum rbp_state state, double known_ns, double total_ns)
{
	/* Ticks can only estimate how the time on a CPU is split between these two. */
	double most = state == RBP_RUNNING || state == RBP_GC ? RBP_MAX_SCALE_UP : 1;

	return known_ns > 0 ? fmin(total_ns / known_ns, most) : 0;
}

/*
 * The time on a CPU between two long waits is exact. So what its collections are about to lose or gain by being scaled
 * goes to the code beside them, or comes from it.
 */
static void make_up_for_gc(rbp_pieces *steps, size_t first, size_t end, double gc_scale)
{
	double running_ns = time_in(steps, first, end, RBP_RUNNING);
	double wanted_ns = running_ns + (1 - gc_scale) * time_in(steps, first, end, RBP_GC);

	for (size_t i = first; i < end && running_ns > 0; i++)
		if (steps->items[i].state == RBP_RUNNING)
			steps->items[i].ns *= fmin(fmax(wanted_ns, 0) / running_ns, RBP_MAX_SCALE_UP);
}

static void fit_between_long_waits(rbp_pieces *steps, int64_t duration_ns, int64_t gc_ns)
{
	double gc_scale = scale_of(RBP_GC, time_in(steps, 0, steps->count, RBP_GC), (double)gc_ns);
	double start_ns = 0;
	size_t first = 0;

	for (size_t i = 0; i < steps->count; i++) {
		struct rbp_piece *step = &steps->items[i];

		if (!is_long_wait(step))
			continue;
		fit_between(steps, first, i, (double)step->start_ns - start_ns);
		make_up_for_gc(steps, first, i, gc_scale);
		step->unseen_ns = 0;
		start_ns = (double)step->start_ns + step->ns;
		first = i + 1;
	}
	fit_between(steps, first, steps->count, (double)duration_ns - start_ns);
	make_up_for_gc(steps, first, steps->count, gc_scale);
}

/* Makes the steps in one state add up to its exact time. */
static void fit_state(rbp_pieces *steps, enum rbp_state state, double total_ns, int64_t duration_ns)
{
	double known_ns = time_in(steps, 0, steps->count, state), unseen_ns = 0;

	RBP_VEC_EACH(step, steps)
		unseen_ns += step->state == state ? step->unseen_ns : 0;
	double scale = scale_of(state, known_ns, total_ns), left_ns = total_ns - scale * known_ns;
	double unseen_scale = unseen_ns > 0 ? fmin(fmax(left_ns, 0) / unseen_ns, 1) : 0;

	RBP_VEC_EACH(step, steps) {
		if (step->state != state)
			continue;
		step->ns = scale * step->ns + unseen_scale * step->unseen_ns;
		step->unseen_ns = 0;
	}
	left_ns -= unseen_scale * unseen_ns;
	if (left_ns >= 0.5)
		RBP_VEC_PUSH(steps, { .start_ns = duration_ns, .ns = left_ns, .state = state });
}

/* Rounds them so that their sum stays exact. */
static void write_steps(const rbp_pieces *steps, struct rbp_profile *profile, struct rbp_kept_request *request)
{
	double sums[RBP_STATES] = { 0 };

	RBP_VEC_EACH(step, steps) {
		int64_t ns = llround(sums[step->state] + step->ns) - llround(sums[step->state]);

		sums[step->state] += step->ns;
		if (ns > 0)
			RBP_VEC_PUSH(&request->steps,
				     { .start_ns = RBP_MAX(step->start_ns, 0),
				       .ns = ns,
				       .stack = step->stack ?: rbp_profile_push_name(profile, 0, RBP_FRAME_UNSAMPLED),
				       .state = step->state,
				       .samples = step->samples });
	}
}

/* The last step in the holder's state that began by its time; or NULL. */
static const struct rbp_step *step_of(const struct rbp_kept_request *request, const struct rbp_piece *holder)
{
	for (size_t i = request->steps.count; i--;)
		if (request->steps.items[i].state == holder->state &&
		    request->steps.items[i].start_ns <= holder->start_ns)
			return &request->steps.items[i];
	return NULL;
}

/* The holders of a step share its time. */
static void write_holders(const rbp_pieces *holders, struct rbp_kept_request *request)
{
	double sums[RBP_MAX_STEPS] = { 0 };

	RBP_VEC_EACH(holder, holders) {
		const struct rbp_step *step = step_of(request, holder);

		if (step)
			sums[step - request->steps.items] += holder->ns;
	}
	RBP_VEC_EACH(holder, holders) {
		const struct rbp_step *step = step_of(request, holder);
		int64_t ns = step ? (int64_t)(holder->ns * fmin((double)step->ns / sums[step - request->steps.items],
								RBP_MAX_SCALE_UP))
				  : 0;

		if (ns > 0)
			RBP_VEC_PUSH(&request->holders, { .start_ns = step->start_ns,
							  .ns = ns,
							  .stack = holder->stack,
							  .state = holder->state,
							  .endpoint = holder->endpoint,
							  .thread_name = holder->thread_name });
	}
}

void rbp_story_tell(struct rbp_story *story, const int64_t state_ns[RBP_STATES], struct rbp_profile *profile,
		    struct rbp_kept_request *request)
{
	thin(&story->steps, RBP_MAX_STEPS - RBP_STATES);
	fit_between_long_waits(&story->steps, request->duration_ns, state_ns[RBP_GC]);
	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		fit_state(&story->steps, state, (double)state_ns[state], request->duration_ns);
	write_steps(&story->steps, profile, request);
	thin(&story->holders, RBP_MAX_STEPS);
	write_holders(&story->holders, request);
}

void rbp_story_renew(struct rbp_story *story, struct rbp_copier *copier)
{
	story->tick.stack = story->tick.samples ? rbp_copy_stack(copier, story->tick.stack) : 0;
	RBP_VEC_EACH(step, &story->steps)
		step->stack = rbp_copy_stack(copier, step->stack);
	RBP_VEC_EACH(holder, &story->holders) {
		holder->stack = rbp_copy_stack(copier, holder->stack);
		holder->endpoint = rbp_copy_string(copier, holder->endpoint);
		holder->thread_name = rbp_copy_string(copier, holder->thread_name);
	}
}

void rbp_story_clear(struct rbp_story *story)
{
	RBP_VEC_FREE(&story->steps);
	RBP_VEC_FREE(&story->holders);
}
