#include "ui/top_requests.h"

#include <string.h>

#include "analysis/load.h"
#include "analysis/percent.h"
#include "base/text.h"
#include "base/units.h"
#include "ui/terminal.h"

#define FIGURE_WIDTH 9
#define MIN_NAME_WIDTH 24
#define LEAST_PERCENT 0.5 /* of a row's time, for a dependency */

static const char *const headings[RBP_TOP_FIGURES] = {
	[RBP_TOP_REQUEST_TIME] = "time", [RBP_TOP_COUNT] = "per sec", [RBP_TOP_P50] = "p50",
	[RBP_TOP_P99] = "p99",		 [RBP_TOP_QUEUE] = "queue",
};

static const char *const totals[RBP_REQUEST_KINDS] = {
	[RBP_WEB_REQUEST] = "all requests",
	[RBP_JOB] = "all jobs",
	[RBP_CALL] = "all calls",
};

static double percent_of(const struct rbp_top_latency *row, enum rbp_dependency dependency)
{
	return fmin(rbp_percent(row->dependency_ns[dependency], row->figures[RBP_TOP_REQUEST_TIME]), 100);
}

/* With the space after it. */
static int width_of(enum rbp_dependency dependency)
{
	return (int)(strlen(rbp_dependency_names[dependency]) + strlen("  "));
}

/* Returns the columns that they take. Those with the least time give way. */
static int choose_dependencies(struct rbp_top_table *table, int room)
{
	int64_t claims[RBP_DEPENDENCIES] = { 0 };
	int used = 0;

	RBP_VEC_EACH(row, table->rows)
		for (enum rbp_dependency dependency = 0; dependency < RBP_DEPENDENCIES; dependency++)
			if (percent_of(row, dependency) > LEAST_PERCENT)
				claims[dependency] = RBP_MAX(claims[dependency], row->dependency_ns[dependency]);
	while (true) {
		enum rbp_dependency best = 0;

		for (enum rbp_dependency dependency = 1; dependency < RBP_DEPENDENCIES; dependency++)
			best = claims[dependency] > claims[best] ? dependency : best;
		if (!claims[best] || used + width_of(best) > room)
			return used;
		table->shows[best] = true;
		claims[best] = 0;
		used += width_of(best);
	}
}

void rbp_top_requests_lay_out(struct rbp_top_table *table, bool favours_dependencies)
{
	int room = table->width - MIN_NAME_WIDTH;

	room -= choose_dependencies(table, room - FIGURE_WIDTH * (favours_dependencies ? 1 : RBP_TOP_FIGURES));
	table->figure_count = RBP_MIN(RBP_MAX(room / FIGURE_WIDTH, 1), RBP_TOP_FIGURES);
}

/* A narrow terminal has those that fit, from the rate on, and the sorted one among them. */
static bool is_shown(const struct rbp_top_table *table, enum rbp_top_figure figure)
{
	size_t count = table->figure_count;
	size_t first = count < RBP_TOP_FIGURES ? RBP_TOP_COUNT : 0;

	if (table->marks_order)
		first = rbp_excess(table->order + 1, count);
	return figure >= first && figure < first + count;
}

static void draw_legend(const struct rbp_top_table *table, int line, int column)
{
	bool has_estimate = false, has_lower_bound = false;

	RBP_VEC_EACH(row, table->rows) {
		has_estimate |= row->quality == RBP_COUNT_ESTIMATE ||
				(row->queue_is_estimate && row->figures[RBP_TOP_QUEUE] >= 0);
		has_lower_bound |= row->quality == RBP_COUNT_LOWER_BOUND;
	}
	if (has_lower_bound)
		column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "  (%s may miss some)",
					  rbp_count_marks[RBP_COUNT_LOWER_BOUND]);
	if (has_estimate)
		rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "  (%s estimated)", rbp_count_marks[RBP_COUNT_ESTIMATE]);
}

void rbp_top_requests_draw_heading(const struct rbp_top_table *table, int line)
{
	int column = 0;

	for (enum rbp_top_figure figure = 0; figure < RBP_TOP_FIGURES; figure++) {
		bool sorted = table->marks_order && figure == table->order;

		if (is_shown(table, figure))
			column = rbp_terminal_put(line, column,
						  sorted ? RBP_LOOK_BOLD | RBP_LOOK_REVERSE : RBP_LOOK_BOLD, "%*s%c",
						  FIGURE_WIDTH - 1, headings[figure], sorted ? '*' : ' ');
	}
	for (enum rbp_dependency dependency = 0; dependency < RBP_DEPENDENCIES; dependency++)
		if (table->shows[dependency])
			column =
				rbp_terminal_put(line, column, RBP_LOOK_BOLD, " %s ", rbp_dependency_names[dependency]);
	draw_legend(table, line, rbp_terminal_put(line, column + 1, RBP_LOOK_BOLD, "endpoint"));
}

static char *text_of(const struct rbp_top_latency *row, enum rbp_top_figure figure, int64_t window_ns)
{
	int64_t value = row->figures[figure];

	if (figure == RBP_TOP_REQUEST_TIME) {
		double share = rbp_percent(value, window_ns);

		return rbp_format("%.*f", share < 9999, share);
	}
	if (figure == RBP_TOP_COUNT) {
		double rate = (double)value * RBP_SECOND / (double)RBP_MAX(window_ns, 1);

		return rbp_format("%s%.*f", rbp_count_marks[row->quality], rate < 1 ? 2 : rate < 999, rate);
	}
	if (value < 0)
		return rbp_format("-");
	bool is_estimate = row->quality == RBP_COUNT_ESTIMATE || (figure == RBP_TOP_QUEUE && row->queue_is_estimate);

	return rbp_format("%s%s", is_estimate ? rbp_count_marks[RBP_COUNT_ESTIMATE] : "",
			  rbp_duration_text(value).text);
}

void rbp_top_requests_draw_row(const struct rbp_top_table *table, int line, size_t index)
{
	const struct rbp_top_latency *row = &table->rows->items[index];
	enum rbp_look look = row->is_total ? RBP_LOOK_BOLD : RBP_LOOK_PLAIN;
	int column = 0;

	for (enum rbp_top_figure figure = 0; figure < RBP_TOP_FIGURES; figure++) {
		RBP_CLEANUP(rbp_free) char *text = text_of(row, figure, table->profile->duration_ns);

		if (is_shown(table, figure))
			column = rbp_terminal_put(line, column, look, "%*s ", FIGURE_WIDTH - 1, text);
	}
	for (enum rbp_dependency dependency = 0; dependency < RBP_DEPENDENCIES; dependency++) {
		double percent = percent_of(row, dependency);
		RBP_CLEANUP(rbp_free)
		char *text = percent > LEAST_PERCENT ? rbp_format("%.0f%%", percent) : rbp_format("-");

		if (table->shows[dependency])
			column = rbp_terminal_put(line, column, look, "%*s ", width_of(dependency) - 1, text);
	}
	RBP_CLEANUP(rbp_free)
	char *name = rbp_text_fit(row->is_total ? totals[row->kind] : rbp_profile_text(table->profile, row->name),
				  RBP_MAX(table->width - column - 1, 0));

	rbp_terminal_put(line, column + 1, look, "%s", name);
}
