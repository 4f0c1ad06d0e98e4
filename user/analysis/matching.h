/*
 * Which functions of two profiles are the same code. Paths and lines move between releases, so a name that each side
 * has once is enough. Code that shares its name is told apart by the end of its path, then by its order in the file.
 */
#pragma once
#include "profile/profile.h"

enum {
	RBP_BEFORE,
	RBP_AFTER,
	RBP_SIDES
};

struct rbp_matching {
	uint32_t *of[RBP_SIDES]; /* for each function, a number below `count` that the same code has on both sides */
	uint32_t count;
};

struct rbp_matching rbp_matching_find(const struct rbp_profile *const profiles[RBP_SIDES]);
void rbp_matching_clear(struct rbp_matching *matching);
