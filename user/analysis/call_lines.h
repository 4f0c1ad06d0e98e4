/* Calls, summed by the application's line that makes them and by what they call. */
#pragma once
#include "analysis/analysis.h"
#include "analysis/app_line.h"

struct rbp_statement_calls {
	uint32_t text; /* a string of the profile */
	int64_t count, ns;
};

/* Texts are strings of the profile, and 0 if they are not known. */
struct rbp_call_line {
	struct rbp_app_line line; /* with the library call that has the most time */
	enum rbp_dependency dependency;
	uint32_t peer, operation;
	uint32_t endpoints, endpoint; /* how many there are, which is 0 outside requests; and one of them */
	bool is_idle;
	enum rbp_count_quality quality;
	int64_t count, round_trips, ns;
	int64_t requests; /* those of its endpoints, as in call_makers.h; 0 if they are not known */
	double per_request; /* likewise */
	int64_t start_ns; /* only of a kept request: that of the first call, from the request's start */
	RBP_VEC(struct rbp_statement_calls) statements; /* the most time first */
};

typedef RBP_VEC(struct rbp_call_line) rbp_call_lines;

enum rbp_call_grouping {
	RBP_EACH_ENDPOINT,
	RBP_ENDPOINTS_TOGETHER, /* calls outside requests still have rows of their own */
};

/* The most time first. */
rbp_call_lines rbp_call_lines_of(const struct rbp_analysis *analysis, enum rbp_call_grouping grouping);
rbp_call_lines rbp_call_lines_of_kept(const struct rbp_responsible *responsible,
				      const struct rbp_kept_request *request);
/* Takes the idle ones out, and returns them. */
rbp_call_lines rbp_call_lines_take_idle(rbp_call_lines *lines);
void rbp_call_lines_drop_idle(rbp_call_lines *lines);
void rbp_call_lines_free(rbp_call_lines *lines);

/* The mean over all requests of its endpoints; 0 if that is not known. */
static inline double rbp_calls_per_request(const struct rbp_call_line *line)
{
	return line->requests ? line->per_request : 0;
}
