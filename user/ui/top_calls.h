/* The table of calls in `rbperf top`. */
#pragma once
#include "analysis/top_calls.h"

struct rbp_top_call_table {
	const struct rbp_profile *profile;
	const rbp_call_lines *rows;
	enum rbp_top_call_figure order;
	size_t first_figure, figure_count; /* those that fit, the sorted one among them */
	int call_width, width; /* the second is the terminal's */
};

/* It borrows the profile and the rows. */
struct rbp_top_call_table rbp_top_call_table_of(const struct rbp_profile *profile, const rbp_call_lines *rows,
						enum rbp_top_call_figure order, int width);
void rbp_top_calls_draw_heading(const struct rbp_top_call_table *table, int line);
void rbp_top_calls_draw_row(const struct rbp_top_call_table *table, int line, size_t index);
