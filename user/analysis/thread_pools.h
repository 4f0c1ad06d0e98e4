/* Threads whose names differ only in their last number, such as "puma srv tp 001", are taken for one pool. */
#pragma once
#include "profile/profile.h"

struct rbp_thread_pools {
	struct rbp_pool patterns; /* such as "puma srv tp *" */
	RBP_VEC(uint32_t) leaders; /* for each pattern, the first name that had it */
	struct rbp_table members;
};

/* Names are strings of the profile. */
struct rbp_pool_member {
	uint32_t name, leader;
	const char *pattern; /* borrowed from the pools */
};

struct rbp_thread_pools rbp_thread_pools_new(void);
void rbp_thread_pools_clear(struct rbp_thread_pools *pools);
struct rbp_pool_member rbp_thread_pool_of(struct rbp_thread_pools *pools, const struct rbp_profile *profile,
					  uint32_t name);
