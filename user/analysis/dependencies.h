/* Calls summed by their dependency, and the part of an endpoint's or a thread's time that they are. */
#pragma once
#include "analysis/breakdown.h"
#include "profile/kept.h"

struct rbp_dependency_totals {
	int64_t count[RBP_DEPENDENCIES], ns[RBP_DEPENDENCIES];
	int64_t state_ns[RBP_STATES]; /* the same time, by what the thread did meanwhile */
	bool has_estimate;
};

void rbp_dependency_totals_add(struct rbp_dependency_totals *sum, const struct rbp_calls_row *row);
void rbp_dependency_totals_add_all(struct rbp_dependency_totals *sum, const struct rbp_dependency_totals *more);
/* `factor` is from 0 to 1. */
void rbp_dependency_totals_scale(struct rbp_dependency_totals *totals, double factor);
/* It has no states. */
struct rbp_dependency_totals rbp_dependency_totals_of(const struct rbp_kept_request *request);
/* Of all dependencies together. */
int64_t rbp_dependency_count(const struct rbp_dependency_totals *totals);
int64_t rbp_dependency_time(const struct rbp_dependency_totals *totals);

/* A table for rbp_dependencies_find(), by the endpoint's name. The caller clears it. */
struct rbp_table rbp_dependencies_by_endpoint(const rbp_calls_rows *calls);
/*
 * Under a server that is not known, samples have an endpoint but calls do not. This gives each endpoint that the table
 * lacks the time of its waits for dependencies, with no count.
 */
void rbp_dependencies_add_waits(struct rbp_table *endpoints, const struct rbp_breakdown *breakdown);
/* A table by the index of the group, for the calls outside endpoints that are not `idle`. */
struct rbp_table rbp_dependencies_by_thread(const rbp_calls_rows *calls, const bool *idle,
					    const struct rbp_breakdown *breakdown,
					    const struct rbp_responsible *responsible);
/* All zeros if it made no calls. */
const struct rbp_dependency_totals *rbp_dependencies_find(const struct rbp_table *table, uint32_t key);
/* While the cost limit has calls estimated, no request keeps its own. `endpoints` is the first of those tables. */
bool rbp_kept_calls_may_be_missing(const struct rbp_table *endpoints, const struct rbp_kept_request *request);

/* Parts that add up to a whole: the calls' time, and by state what is left. */
struct rbp_time_parts {
	int64_t dependency_ns[RBP_DEPENDENCIES], state_ns[RBP_STATES];
};

struct rbp_time_parts rbp_time_parts_of(const struct rbp_state_times *whole, const struct rbp_dependency_totals *calls);
