#include "analysis/story_phases.h"

#include <string.h>

#include "analysis/labels.h"
#include "analysis/story_joins.h"

#define MAX_PHASES 12

/* An entry of a table that sums time by up to three ids. */
struct sum {
	struct sum_key {
		uint32_t place, state, call;
	} key;
	int64_t ns;
};

/* Finds the phase of a holder, which names its step by these two. */
struct placed_step {
	struct step_key {
		int64_t start_ns, state;
	} key;
	size_t phase;
};

static int64_t add_to(struct rbp_table *sums, struct sum_key key, int64_t ns)
{
	struct sum *sum = rbp_table_get(sums, &key, NULL);

	rbp_value_add(&sum->ns, ns);
	return sum->ns;
}

int rbp_phase_part_order(const void *a, const void *b)
{
	const struct rbp_phase_part *first = a, *second = b;

	return RBP_COMPARE(second->ns, first->ns) ?: RBP_COMPARE(first->line.location, second->line.location) ?: RBP_COMPARE(first->state, second->state);
}

/* `ns` has a place for RBP_NO_DEPENDENCY. */
static enum rbp_dependency sole_dependency(const int64_t *ns)
{
	int64_t whole_ns = 0;

	for (enum rbp_dependency dependency = 0; dependency <= RBP_NO_DEPENDENCY; dependency++)
		rbp_value_add(&whole_ns, ns[dependency]);
	for (enum rbp_dependency dependency = 0; whole_ns && dependency < RBP_DEPENDENCIES; dependency++)
		if (rbp_is_nearly_all(ns[dependency], whole_ns))
			return dependency;
	return RBP_NO_DEPENDENCY;
}

static void add_parts(struct rbp_phase *phase, const struct rbp_call_sites *sites, struct rbp_stretch stretch)
{
	const struct rbp_responsible *responsible = sites->responsible;
	int64_t io_ns[RBP_NO_DEPENDENCY + 1] = { 0 };
	struct keyed_part {
		struct sum_key key;
		struct rbp_phase_part part;
		int64_t call_ns, io_ns[RBP_NO_DEPENDENCY + 1];
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table parts = RBP_TABLE(struct keyed_part, key);
	RBP_CLEANUP(rbp_table_clear) struct rbp_table calls = RBP_TABLE(struct sum, key);

	for (const struct rbp_step *step = stretch.steps; step < stretch.steps + stretch.count; step++) {
		struct rbp_app_line line = rbp_app_line_of(responsible, step->stack);
		struct keyed_part *own =
			rbp_table_get(&parts, &(struct sum_key){ line.location, step->state, 0 }, NULL);
		int64_t call_ns = add_to(&calls, (struct sum_key){ line.location, step->state, line.call }, step->ns);

		rbp_value_add(&own->part.ns, step->ns);
		own->part.state = step->state;
		own->part.has_stack = !rbp_is_stackless(responsible->profile, step->stack);
		if (call_ns > own->call_ns) {
			own->call_ns = call_ns;
			own->part.line = line;
		}
		if (step->state == RBP_IO) {
			enum rbp_dependency dependency = rbp_call_sites_dependency(sites, step->stack);

			rbp_value_add(&own->io_ns[dependency], step->ns);
			rbp_value_add(&io_ns[dependency], step->ns);
		}
	}
	RBP_TABLE_EACH(struct keyed_part, own, &parts) {
		if (own->call_ns <= own->part.ns / 2)
			own->part.line.call = 0;
		own->part.dependency = sole_dependency(own->io_ns);
		RBP_VEC_PUSH(&phase->parts, own->part);
	}
	phase->dependency = sole_dependency(io_ns);
	RBP_VEC_SORT(&phase->parts, rbp_phase_part_order);
}

static void choose_state(struct rbp_phase *phase)
{
	int64_t ns[RBP_STATES] = { 0 };

	RBP_VEC_EACH(part, &phase->parts)
		rbp_value_add(&ns[part->state], part->ns);
	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		if (ns[state] > ns[phase->state])
			phase->state = state;
	phase->is_in_one_state = rbp_is_nearly_all(ns[phase->state], phase->ns);
	if (phase->state != RBP_IO)
		phase->dependency = RBP_NO_DEPENDENCY;
}

/* The line with most time in all states together, with the call of its longest part. */
static void choose_line(struct rbp_phase *phase, const struct rbp_profile *profile, int64_t stacked_ns)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table lines = RBP_TABLE(struct sum, key);
	int64_t most_ns = -1, method_ns = 0;

	RBP_VEC_EACH(part, &phase->parts)
		add_to(&lines, (struct sum_key){ .place = part->line.location }, part->has_stack ? part->ns : 0);
	RBP_VEC_EACH(part, &phase->parts) {
		const struct sum *line = rbp_table_find(&lines, &(struct sum_key){ .place = part->line.location });

		if (line->ns > most_ns) {
			most_ns = line->ns;
			phase->line = part->line;
		}
	}
	RBP_TABLE_EACH(struct sum, line, &lines)
		if (rbp_profile_location_at(profile, line->key.place)->function ==
		    rbp_profile_location_at(profile, phase->line.location)->function)
			rbp_value_add(&method_ns, line->ns);
	phase->is_in_one_method = rbp_is_nearly_all(method_ns, stacked_ns);
}

/* The frames that have nearly all of the time call one another, and a frame's id is above its callers'. */
static uint32_t line_above(const struct rbp_responsible *responsible, struct rbp_stretch stretch, int64_t whole_ns)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table frames = RBP_TABLE(struct sum, key);
	uint32_t innermost = 0;

	for (const struct rbp_step *step = stretch.steps; step < stretch.steps + stretch.count; step++) {
		uint32_t frame =
			rbp_is_stackless(responsible->profile, step->stack) ? 0 : responsible->frames[step->stack];

		for (int left = RBP_MAX_OWN_FRAMES; frame && left; left--, frame = rbp_own_caller(responsible, frame))
			if (rbp_is_nearly_all(add_to(&frames, (struct sum_key){ .place = frame }, step->ns), whole_ns))
				innermost = RBP_MAX(innermost, frame);
	}
	return rbp_profile_stack_at(responsible->profile, innermost)->location;
}

static void add_phase(struct rbp_phases *phases, const struct rbp_call_sites *sites, struct rbp_stretch stretch,
		      struct rbp_table *placed)
{
	const struct rbp_responsible *responsible = sites->responsible;
	struct rbp_phase phase = { .start_ns = RBP_MAX(stretch.steps[0].start_ns, 0) };
	int64_t stacked_ns = 0;

	for (const struct rbp_step *step = stretch.steps; step < stretch.steps + stretch.count; step++) {
		struct placed_step *place =
			rbp_table_get(placed, &(struct step_key){ step->start_ns, step->state }, NULL);
		bool is_stackless = rbp_is_stackless(responsible->profile, step->stack);

		place->phase = phases->list.count;
		phase.samples += step->samples;
		rbp_value_add(&phase.ns, step->ns);
		rbp_value_add(&phases->state_ns[step->state], step->ns);
		rbp_value_add(is_stackless ? &phases->stackless_ns : &stacked_ns, step->ns);
	}
	add_parts(&phase, sites, stretch);
	choose_state(&phase);
	choose_line(&phase, responsible->profile, stacked_ns);
	phase.within = line_above(responsible, stretch, stacked_ns);
	phases->samples += phase.samples;
	RBP_VEC_PUSH(&phases->list, phase);
}

static int holder_order(const void *a, const void *b)
{
	const struct rbp_phase_holder *first = a, *second = b;

	return RBP_COMPARE(second->ns, first->ns) ?: memcmp(&first->key, &second->key, sizeof(first->key));
}

static void add_holders(struct rbp_phases *phases, const struct rbp_responsible *responsible,
			const struct rbp_kept_request *request, const struct rbp_table *placed)
{
	struct held {
		struct held_key {
			uint32_t phase;
			struct rbp_holder_key holder;
		} key;
		int64_t ns;
	};
	RBP_CLEANUP(rbp_table_clear) struct rbp_table sums = RBP_TABLE(struct held, key);

	RBP_VEC_EACH(holder, &request->holders) {
		const struct placed_step *step =
			rbp_table_find(placed, &(struct step_key){ holder->start_ns, holder->state });

		if (!step)
			continue;
		struct held_key key = { .phase = step->phase,
					.holder = { .line = rbp_app_line_of(responsible, holder->stack),
						    .state = holder->state,
						    .endpoint = holder->endpoint,
						    .thread_name = holder->endpoint ? 0 : holder->thread_name } };

		rbp_value_add(&((struct held *)rbp_table_get(&sums, &key, NULL))->ns, holder->ns);
	}
	RBP_TABLE_EACH(struct held, held, &sums)
		if (held->key.phase < phases->list.count)
			RBP_VEC_PUSH(&phases->list.items[held->key.phase].holders, { held->key.holder, held->ns });
	RBP_VEC_EACH(phase, &phases->list)
		RBP_VEC_SORT(&phase->holders, holder_order);
}

static void add_stretches(rbp_stretches *stretches, struct rbp_stretch stretch, bool every_step)
{
	size_t length = every_step ? 1 : stretch.count;

	for (size_t i = 0; i < stretch.count; i += length)
		RBP_VEC_PUSH(stretches, { stretch.steps + i, length });
}

struct rbp_phases rbp_phases_of(const struct rbp_responsible *responsible, const struct rbp_kept_request *request,
				bool every_step)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table placed = RBP_TABLE(struct placed_step, key);
	RBP_CLEANUP(rbp_call_sites_clear) struct rbp_call_sites sites = rbp_call_sites_of(responsible, request);
	struct rbp_stretch in_order = { request->steps.items, request->steps.count };
	struct rbp_phases phases = { 0 };
	rbp_stretches stretches = { 0 };

	if (!in_order.count)
		return phases;
	while (in_order.count && in_order.steps[in_order.count - 1].start_ns >= request->duration_ns)
		in_order.count--;
	if (every_step)
		add_stretches(&stretches, in_order, true);
	else
		stretches = rbp_steps_join(responsible, in_order, MAX_PHASES);
	add_stretches(&stretches,
		      (struct rbp_stretch){ in_order.steps + in_order.count, request->steps.count - in_order.count },
		      every_step);
	RBP_VEC_EACH(stretch, &stretches)
		add_phase(&phases, &sites, *stretch, &placed);
	RBP_VEC_EACH(phase, &phases.list)
		phase->is_scattered = phase->start_ns >= request->duration_ns;
	add_holders(&phases, responsible, request, &placed);
	RBP_VEC_FREE(&stretches);
	return phases;
}

void rbp_phases_clear(struct rbp_phases *phases)
{
	RBP_VEC_EACH(phase, &phases->list) {
		RBP_VEC_FREE(&phase->parts);
		RBP_VEC_FREE(&phase->holders);
	}
	RBP_VEC_FREE(&phases->list);
}

const struct rbp_phase *rbp_longest_phase(const struct rbp_phases *phases)
{
	const struct rbp_phase *longest = NULL;

	RBP_VEC_EACH(phase, &phases->list)
		if (!longest || phase->ns > longest->ns)
			longest = phase;
	return longest;
}
