/* The endpoints and threads that had busy time. */
#pragma once
#include "analysis/breakdown.h"

/* The busiest first. The groups are borrowed from the breakdown. */
typedef RBP_VEC(const struct rbp_group *) rbp_group_list;

struct rbp_busy_groups {
	rbp_group_list endpoints;
	rbp_group_list threads; /* with their time outside endpoints */
	const struct rbp_group *stackless; /* or NULL */
};

struct rbp_busy_groups rbp_busy_groups_of(const struct rbp_breakdown *breakdown);
void rbp_busy_groups_clear(struct rbp_busy_groups *groups);
