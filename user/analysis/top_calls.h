/* The calls that `rbperf top` shows. */
#pragma once
#include "analysis/call_lines.h"

enum rbp_top_call_figure {
	RBP_TOP_CALL_TIME,
	RBP_TOP_CALL_RATE,
	RBP_TOP_CALLS_PER_REQUEST,
	RBP_TOP_CALL_EACH,
	RBP_TOP_CALL_FIGURES,
};

/* Those that are not idle, the largest by `order` first. */
rbp_call_lines rbp_top_calls_of(const struct rbp_profile *profile, enum rbp_top_call_figure order);
