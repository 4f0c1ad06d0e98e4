#include "features/memory/account/weights.h"

#include <math.h>

#define FITTED_SAMPLES 256
#define MAX_LUCK 1.7
#define LONGEST_LOOP 7
#define LEAST_SAMPLES_EACH 8
#define MAX_FACTOR 4.0
#define NEIGHBOURS 32

struct remainders {
	double weights[LONGEST_LOOP];
	double all, squares;
	size_t changes; /* from one sample to the next */
};

static struct remainders remainders_of(const struct rbp_weighed *samples, size_t count, uint32_t length)
{
	struct remainders sums = { .all = 0 };

	for (size_t i = 0; i < count; i++) {
		sums.weights[samples[i].number % length] += samples[i].weight;
		sums.all += samples[i].weight;
		sums.squares += samples[i].weight * samples[i].weight;
		sums.changes += i && samples[i].number % length != samples[i - 1].number % length;
	}
	return sums;
}

/*
 * By a chi-squared test, at about 5%. Remainders that come in long runs are phases of the program and not lines of a
 * loop: to even them out would move weight between unrelated code.
 */
static bool is_uneven(const struct remainders *sums, size_t count, uint32_t length)
{
	double spread = 0;

	if (sums->changes < count / 4 || sums->all * sums->all < LEAST_SAMPLES_EACH * length * sums->squares)
		return false;
	for (uint32_t i = 0; i < length; i++) {
		if (sums->weights[i] <= 0)
			return false;
		spread += pow(sums->weights[i] - sums->all / length, 2);
	}
	return spread > 2 * sums->squares;
}

/* Their sum stays: a weight that moved further would go from one phase of the program, or one thread, to another. */
static void share_among_neighbours(struct rbp_weighed *samples, size_t count, const double *factors, uint32_t length)
{
	double before = 0, after = 0;

	for (size_t i = 0; i < count; i++) {
		before += samples[i].weight;
		after += samples[i].weight *= factors[samples[i].number % length];
	}
	for (size_t i = 0; after > 0 && i < count; i++)
		samples[i].weight *= before / after;
}

/*
 * A loop that allocates in a fixed order can keep step with the sizes of pages, so that refills fall on one of its
 * lines more often than on the others. An object's number, modulo the loop's length, tells which line it came from.
 */
void rbp_weights_even_out(struct rbp_weighed *samples, size_t count)
{
	for (uint32_t length = LONGEST_LOOP; length >= 2; length--) {
		struct remainders sums = remainders_of(samples, count, length);
		double factors[LONGEST_LOOP];

		if (!is_uneven(&sums, count, length))
			continue;
		for (uint32_t i = 0; i < length; i++)
			factors[i] = fmin(sums.all / length / sums.weights[i], MAX_FACTOR);
		for (size_t first = 0; first < count; first += NEIGHBOURS)
			share_among_neighbours(samples + first, RBP_MIN(count - first, NEIGHBOURS), factors, length);
	}
}

/*
 * By chance a window meets more or fewer refills than its share. The VM's counter tells how many objects were really
 * made from the first of these samples to the one after the last, so their weights are scaled to that. Unless the
 * factor is large: then a burst most likely fell between the windows, and its neighbours are not to blame for it.
 */
static void fit_to_count(struct rbp_weighed *samples, size_t count)
{
	double weight = 0;

	for (size_t i = 0; i < count; i++)
		weight += samples[i].weight;
	double factor = weight > 0 ? (double)rbp_excess(samples[count].number, samples[0].number) / weight : 0;

	for (size_t i = 0; factor < MAX_LUCK && factor > 1 / MAX_LUCK && i < count; i++)
		samples[i].weight *= factor;
}

void rbp_weights_fit(struct rbp_weighed *samples, size_t count)
{
	for (size_t first = 0; first + FITTED_SAMPLES / 2 < count; first += FITTED_SAMPLES)
		fit_to_count(samples + first, RBP_MIN(count - first - 1, FITTED_SAMPLES));
}
