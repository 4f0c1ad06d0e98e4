/* Tells the calls that wait for work, such as a job runner's BRPOP, from those that do some. */
#pragma once
#include "analysis/breakdown.h"
#include "profile/calls.h"

/* For each row, whether it is idle. The caller frees the result. */
bool *rbp_idle_calls_find(const rbp_calls_rows *calls, const struct rbp_breakdown *breakdown,
			  const struct rbp_responsible *responsible);
