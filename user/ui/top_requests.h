/* The table of rates and latencies in `rbperf top`. */
#pragma once
#include "analysis/top_requests.h"

struct rbp_top_table {
	const struct rbp_profile *profile;
	const rbp_top_latencies *rows;
	enum rbp_top_figure order;
	bool marks_order;
	int width; /* of the terminal */
	/* rbp_top_requests_lay_out() sets these. */
	size_t figure_count;
	bool shows[RBP_DEPENDENCIES];
};

/* Chooses the columns that fit. Figures give way to dependencies only if `favours_dependencies`. */
void rbp_top_requests_lay_out(struct rbp_top_table *table, bool favours_dependencies);
void rbp_top_requests_draw_heading(const struct rbp_top_table *table, int line);
void rbp_top_requests_draw_row(const struct rbp_top_table *table, int line, size_t index);
