#include "features/memory/account/loops.h"

#include <math.h>

#define LONGEST_TESTED 128
#define TESTED_SAMPLES 256
#define DEVIATIONS 4
#define LEAST_IN_A_ROW 16 /* samples */
/* For each object of a turn, where the run itself is not in the series. Other code fits so many only by rare luck. */
#define LEAST_IN_A_ROW_EACH 4

bool rbp_loops_in_step(const struct rbp_weighed *samples, size_t count)
{
	samples += rbp_excess(count, TESTED_SAMPLES);
	count = RBP_MIN(count, TESTED_SAMPLES);
	for (uint32_t length = 2; length <= LONGEST_TESTED; length++) {
		uint32_t counts[LONGEST_TESTED] = { 0 };
		double squares = 0, freedom = length - 1;

		for (size_t i = 0; i < count; i++)
			squares += 2 * counts[samples[i].number % length]++ + 1;
		if (squares * length / (double)RBP_MAX(count, 1) - (double)count >
		    freedom + DEVIATIONS * (sqrt(2 * freedom) + 1))
			return true;
	}
	return false;
}

static bool may_be_same(struct rbp_site a, struct rbp_site b)
{
	return (!a.stack || !b.stack || a.stack == b.stack) && (!a.class || !b.class || a.class == b.class);
}

/* Each object of the turn must have been seen twice, and once with its class. */
static bool fold(const struct rbp_site *run, size_t count, size_t length, struct rbp_site *turn)
{
	for (size_t first = 0; first < length; first++) {
		size_t seen = 0;

		turn[first] = (struct rbp_site){ 0 };
		for (size_t i = first; i < count; i += length) {
			if (!may_be_same(turn[first], run[i]))
				return false;
			seen += run[i].stack != 0;
			turn[first].stack = run[i].stack ? run[i].stack : turn[first].stack;
			turn[first].class = run[i].class ? run[i].class : turn[first].class;
		}
		if (seen < 2 || !turn[first].class)
			return false;
	}
	return true;
}

bool rbp_loop_find(const struct rbp_site *run, size_t count, struct rbp_loop *loop)
{
	RBP_VEC_RESERVE(&loop->sites, count);
	for (size_t length = 1; !loop->sites.count && 2 * length <= count; length++)
		loop->sites.count = fold(run, count, length, loop->sites.items) ? length : 0;
	if (!loop->sites.count)
		RBP_VEC_FREE(&loop->sites);
	return loop->sites.count;
}

/* How many samples from the first fit the loop at one phase, which is set to such a one. */
static size_t stretch_of(const struct rbp_loop *loop, const struct rbp_weighed *samples, size_t count, size_t *phase)
{
	size_t length = loop->sites.count, longest = 0;

	for (size_t tried = 0; tried < length && longest < count; tried++) {
		size_t fit = 0;

		while (fit < count && !samples[fit].in_loop &&
		       may_be_same(loop->sites.items[(samples[fit].number + tried) % length], samples[fit].site))
			fit++;
		*phase = fit > longest ? tried : *phase;
		longest = RBP_MAX(longest, fit);
	}
	return longest;
}

bool rbp_loop_fits(const struct rbp_loop *loop, const struct rbp_weighed *samples, size_t count)
{
	size_t phase = 0;

	return stretch_of(loop, samples, count, &phase) == count;
}

/* The index of the turn's first object from the same site. */
static size_t first_like(const struct rbp_loop *loop, size_t index)
{
	size_t first = 0;

	while (!may_be_same(loop->sites.items[first], loop->sites.items[index]))
		first++;
	return first;
}

static void share_stretch(const struct rbp_loop *loop, struct rbp_weighed *samples, size_t first, size_t count,
			  size_t phase, rbp_loop_missed *missed, void *context)
{
	size_t length = loop->sites.count;
	RBP_CLEANUP(rbp_free) struct {
		size_t first;
		double due, sampled;
	} *sites = rbp_alloc(length, sizeof(*sites));
	double all = 0;

	for (size_t i = 0; i < length; i++)
		sites[i].first = first_like(loop, i);
	for (size_t i = first; i < first + count; i++) {
		sites[sites[(samples[i].number + phase) % length].first].sampled += samples[i].weight;
		all += samples[i].weight;
	}
	for (size_t i = 0; i < length; i++)
		sites[sites[i].first].due += all / (double)length;
	for (size_t i = first; i < first + count; i++) {
		size_t site = sites[(samples[i].number + phase) % length].first;

		samples[i].weight *= sites[site].sampled > 0 ? sites[site].due / sites[site].sampled : 0;
		samples[i].in_loop = true;
	}
	for (size_t i = 0; i < length; i++)
		if (sites[i].due > 0 && sites[i].sampled <= 0)
			missed(context, i, first + count / 2, sites[i].due);
}

void rbp_loop_share(const struct rbp_loop *loop, struct rbp_weighed *samples, size_t count, rbp_loop_missed *missed,
		    void *context)
{
	for (size_t first = 0; first < count;) {
		size_t phase = 0, fit = stretch_of(loop, samples + first, count - first, &phase);
		bool has_run =
			fit && samples[first].number <= loop->number && loop->number <= samples[first + fit - 1].number;

		if (fit >= LEAST_IN_A_ROW && (has_run || fit >= LEAST_IN_A_ROW_EACH * loop->sites.count))
			share_stretch(loop, samples, first, fit, phase, missed, context);
		first += RBP_MAX(fit, 1);
	}
}
