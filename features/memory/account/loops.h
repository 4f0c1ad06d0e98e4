/*
 * A loop that allocates in a fixed order can keep step with the pages, so that refills fall on some of its lines often
 * and on others never. A run of successive objects shows all its lines, and their true shares.
 */
#pragma once
#include "base/vec.h"
#include "features/memory/account/weights.h"

struct rbp_loop {
	RBP_VEC(struct rbp_site) sites; /* of each object of one turn */
	uint64_t number; /* of the run's first object */
};

/* Are the samples' numbers too uneven, modulo some length, to be chance? */
bool rbp_loops_in_step(const struct rbp_weighed *samples, size_t count);

/* Fills in the sites of a zeroed loop, if the run repeats one. Any part of the run may be 0 for not known. */
bool rbp_loop_find(const struct rbp_site *run, size_t count, struct rbp_loop *loop);

/* Is each sample on the site that the loop gives for its number? */
bool rbp_loop_fits(const struct rbp_loop *loop, const struct rbp_weighed *samples, size_t count);

/* For a site that no sample fell on: `turn_index` is one of its objects, and `sample` one from the same series. */
typedef void rbp_loop_missed(void *context, size_t turn_index, size_t sample, double weight);

/*
 * Finds each series of successive samples that are all on the site that the loop gives for its number. There each site
 * gets its share of the series' weight, and the samples become `in_loop`.
 */
void rbp_loop_share(const struct rbp_loop *loop, struct rbp_weighed *samples, size_t count, rbp_loop_missed *missed,
		    void *context);
