/* Each endpoint that has counts or busy time. */
#pragma once
#include "analysis/analysis.h"

/* It borrows from the analysis. */
struct rbp_endpoint_row {
	uint32_t name; /* a string of the profile */
	const struct rbp_endpoint_requests *requests; /* NULL if none was counted */
	struct rbp_state_times time; /* that of those requests; or else that of its samples */
	int64_t most_ns; /* the larger of those two totals */
};

typedef RBP_VEC(struct rbp_endpoint_row) rbp_endpoint_rows;

/* The most time first. */
rbp_endpoint_rows rbp_endpoint_rows_of(const struct rbp_analysis *analysis);
void rbp_endpoint_rows_free(rbp_endpoint_rows *rows);
