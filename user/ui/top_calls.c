#include "ui/top_calls.h"

#include <string.h>

#include "analysis/load.h"
#include "analysis/percent.h"
#include "base/text.h"
#include "ui/call_figures.h"
#include "ui/line_row.h"
#include "ui/terminal.h"

#define FIGURE_WIDTH 9
#define MIN_TEXT_WIDTH 52 /* of the call and its line together */
#define CALL_PERCENT 43 /* of their room */

static const char *const headings[RBP_TOP_CALL_FIGURES] = {
	[RBP_TOP_CALL_TIME] = "time",
	[RBP_TOP_CALL_RATE] = "per sec",
	[RBP_TOP_CALLS_PER_REQUEST] = "per req",
	[RBP_TOP_CALL_EACH] = "each",
};

struct rbp_top_call_table rbp_top_call_table_of(const struct rbp_profile *profile, const rbp_call_lines *rows,
						enum rbp_top_call_figure order, int width)
{
	int count = RBP_MIN(RBP_MAX((width - MIN_TEXT_WIDTH) / FIGURE_WIDTH, 1), RBP_TOP_CALL_FIGURES);
	size_t call_width = strlen("call"), room = rbp_excess(width, (size_t)count * FIGURE_WIDTH) * CALL_PERCENT / 100;

	RBP_VEC_EACH(row, rows) {
		RBP_CLEANUP(rbp_free) char *call = rbp_call_brief_text(profile, row, RBP_MAX(room, strlen("call")));

		call_width = RBP_MAX(call_width, rbp_text_width(call));
	}
	return (struct rbp_top_call_table){
		.profile = profile,
		.rows = rows,
		.order = order,
		.first_figure = rbp_excess(order + 1, count),
		.figure_count = count,
		.call_width = (int)call_width,
		.width = width,
	};
}

void rbp_top_calls_draw_heading(const struct rbp_top_call_table *table, int line)
{
	int column = 0;

	for (size_t figure = table->first_figure; figure < table->first_figure + table->figure_count; figure++) {
		bool sorted = figure == table->order;

		column = rbp_terminal_put(line, column, sorted ? RBP_LOOK_BOLD | RBP_LOOK_REVERSE : RBP_LOOK_BOLD,
					  "%*s%c", FIGURE_WIDTH - 1, headings[figure], sorted ? '*' : ' ');
	}
	rbp_terminal_put(line, column + 1, RBP_LOOK_BOLD, "%-*s  line", table->call_width, "call");
}

/* The caller frees it. */
static char *text_of(const struct rbp_call_line *row, enum rbp_top_call_figure figure, int64_t window_ns)
{
	double share = rbp_percent(row->ns, window_ns);
	double rate = (double)row->count * RBP_SECOND / (double)RBP_MAX(window_ns, 1);

	if (figure == RBP_TOP_CALL_TIME)
		return rbp_format("%.*f", share < 9999, share);
	if (figure == RBP_TOP_CALL_RATE && row->count)
		return rbp_format("%s%.*f", rbp_count_marks[row->quality], rate < 1 ? 2 : rate < 999, rate);
	return rbp_format("%s",
			  (figure == RBP_TOP_CALL_EACH ? rbp_call_each_text : rbp_calls_per_request_text)(row).text);
}

void rbp_top_calls_draw_row(const struct rbp_top_call_table *table, int line, size_t index)
{
	const struct rbp_call_line *row = &table->rows->items[index];
	int column = 0;

	for (size_t figure = table->first_figure; figure < table->first_figure + table->figure_count; figure++) {
		RBP_CLEANUP(rbp_free) char *text = text_of(row, figure, table->profile->duration_ns);

		column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "%*s ", FIGURE_WIDTH - 1, text);
	}
	int line_column = column + 1 + table->call_width + (int)strlen("  ");
	RBP_CLEANUP(rbp_free) char *call = rbp_call_brief_text(table->profile, row, table->call_width);
	RBP_CLEANUP(rbp_free)
	char *place = rbp_line_row_text(table->profile, row->line, RBP_MAX(table->width - line_column, 0));

	rbp_terminal_put(line, column + 1, RBP_LOOK_PLAIN, "%s", call);
	rbp_terminal_put(line, line_column, RBP_LOOK_PLAIN, "%s", place);
}
