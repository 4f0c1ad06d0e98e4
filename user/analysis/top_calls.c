#include "analysis/top_calls.h"

#include "profile/statistics.h"

static double figure_of(const struct rbp_call_line *line, enum rbp_top_call_figure figure)
{
	if (figure == RBP_TOP_CALLS_PER_REQUEST)
		return rbp_calls_per_request(line);
	if (figure == RBP_TOP_CALL_EACH)
		return line->count ? (double)line->ns / (double)line->count : 0;
	return (double)(figure == RBP_TOP_CALL_RATE ? line->count : line->ns);
}

static int compare(const void *left, const void *right, void *context)
{
	const struct rbp_call_line *a = left, *b = right;
	const enum rbp_top_call_figure *order = context;

	return RBP_COMPARE(figure_of(b, *order), figure_of(a, *order)) ?: RBP_COMPARE(b->ns, a->ns);
}

rbp_call_lines rbp_top_calls_of(const struct rbp_profile *profile, enum rbp_top_call_figure order)
{
	RBP_CLEANUP(rbp_analysis_clear) struct rbp_analysis analysis = rbp_analysis_new(profile);
	rbp_call_lines lines = rbp_call_lines_of(&analysis, RBP_ENDPOINTS_TOGETHER);

	rbp_call_lines_drop_idle(&lines);
	/* A lost one could be any line's. */
	if (rbp_stat_number(profile, RBP_STAT_LOST_CALLS))
		RBP_VEC_EACH(line, &lines)
			line->quality = RBP_COUNT_LOWER_BOUND;
	if (lines.count && order != RBP_TOP_CALL_TIME)
		qsort_r(lines.items, lines.count, sizeof(*lines.items), compare, &order);
	return lines;
}
