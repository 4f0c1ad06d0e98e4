/*
 * A process that ends during a recording keeps the live objects of its last collection. Once another has taken its
 * place they would be counted twice, so they are then taken out again.
 */
#pragma once
#include "profile/profile.h"

/* One program's count of live objects, which is a run of the profile's samples and a run of its statistics. */
struct rbp_heap_life {
	int pid;
	bool was_running; /* before the recording began */
	uint64_t start_ns, end_ns; /* the end is 0 if it lives */
	size_t first_sample, end_sample, first_stat, end_stat;
};

typedef RBP_VEC(struct rbp_heap_life) rbp_heap_lives;

/* Call these before and after a count is written to the profile. No sample may be removed before the call below. */
void rbp_heap_life_begin(rbp_heap_lives *lives, const struct rbp_profile *profile, struct rbp_heap_life life);
void rbp_heap_life_end(rbp_heap_lives *lives, struct rbp_profile *profile);
/* Takes out the counts of those that another has replaced, and empties the list. */
void rbp_heap_drop_replaced(struct rbp_profile *profile, rbp_heap_lives *lives);
