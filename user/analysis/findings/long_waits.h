/* Slow calls that are known only as waits for I/O: on a file, a pipe or a child, or in a profile without calls. */
#pragma once
#include "analysis/findings/finding.h"

/* What any slow call must reach. */
#define RBP_SLOW_CALL_NS (50 * (int64_t)RBP_MS) /* far more than a query by an index takes */
#define RBP_SLOW_CALL_PERCENT_OF_WHOLE 25
#define RBP_SLOW_CALL_PERCENT_OF_REQUESTS 25 /* that make one; fewer are a tail */
#define RBP_SLOW_CALL_PERCENT_OF_DURATION 2

/* Adds up to `most` findings of the kind `slow_call`. `call_costs` is from rbp_call_costs_of(). */
void rbp_find_long_waits(const struct rbp_analysis *analysis, const struct rbp_table *call_costs, size_t most,
			 rbp_findings *findings);
