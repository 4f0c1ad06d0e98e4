/* Decides which of a kept request's steps read as one phase. */
#pragma once
#include "analysis/responsible.h"
#include "profile/kept.h"

/* Neighbouring steps. */
struct rbp_stretch {
	const struct rbp_step *steps;
	size_t count;
};

typedef RBP_VEC(struct rbp_stretch) rbp_stretches;

/* Cuts the steps, which are in order, into at most `most` phases. The caller frees the list. */
rbp_stretches rbp_steps_join(const struct rbp_responsible *responsible, struct rbp_stretch all, size_t most);

/* Deeper stacks are compared by only so many of their innermost application frames. */
#define RBP_MAX_OWN_FRAMES 64

/* From a responsible frame to the next one outwards that is as much the user's own; 0 if there is none. */
static inline uint32_t rbp_own_caller(const struct rbp_responsible *responsible, uint32_t frame)
{
	uint32_t caller = responsible->frames[rbp_profile_stack_at(responsible->profile, frame)->parent];

	return rbp_leaf_rank(responsible, caller) == rbp_leaf_rank(responsible, frame) ? caller : 0;
}
