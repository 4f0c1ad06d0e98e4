/*
 * The lines that call dependencies, each with all that its calls cost one endpoint, or one thread outside requests.
 *
 * Costs are what an idle machine would show. They leave out waits for the GVL, a core or a lock, and collections, which
 * would make the same calls look larger or smaller on a busier server.
 */
#pragma once
#include "analysis/analysis.h"
#include "analysis/app_line.h"

struct rbp_call_sum {
	int64_t trips; /* round trips: a pipeline is one */
	int64_t ns; /* that the dependency took */
	bool is_estimate;
};

/* The calls of one line that have the same dependency, operation and statement. */
struct rbp_like_calls {
	RBP_VEC(const struct rbp_calls_row *) rows;
	struct rbp_call_sum sum;
	int64_t most_kept; /* the most round trips of any one kept request */
};

struct rbp_call_cost {
	struct rbp_call_cost_key {
		uint32_t location, group;
	} key;
	const struct rbp_group *group;
	const struct rbp_endpoint_requests *requests; /* NULL outside requests, or if none was counted */
	bool is_of_script; /* all its calls are: see rbp_call_is_of_script() */
	RBP_VEC(struct rbp_like_calls) likes;
	struct rbp_call_sum sum;
	int64_t client_ns; /* the rest of the time in the client's library */
	int64_t client_cpu_ns; /* the part of that on a CPU */
	int64_t gvl_wait_ns; /* there, while no answer was due */
	int64_t whole_ns; /* all of the endpoint's time; or the thread's, with its idle time */
};

/* A table of struct rbp_call_cost, which borrows from the analysis. It has no line that only waits for work. */
struct rbp_table rbp_call_costs_of(const struct rbp_analysis *analysis);
void rbp_call_costs_clear(struct rbp_table *costs);

void rbp_call_sum_add(struct rbp_call_sum *sum, const struct rbp_calls_row *row);
/* The part of one of its times that falls to these of its calls, by their number. */
int64_t rbp_call_cost_part(const struct rbp_call_cost *cost, int64_t ns, struct rbp_call_sum calls);
