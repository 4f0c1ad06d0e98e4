/*
 * The table of busy time by state: a row for each endpoint or, if there are none, for each name of threads. If requests
 * were counted it has their figures too, and the states are percentages rather than seconds. The time of calls is taken
 * out of the states, and has a column for each dependency.
 */
#include "analysis/sections/groups.h"

#include <string.h>

#include "analysis/call_makers.h"
#include "analysis/dependencies.h"
#include "analysis/endpoint_rows.h"
#include "analysis/percent.h"
#include "base/text.h"
#include "ui/call_figures.h"
#include "ui/sections/sections.h"

#define CELL_WIDTH 7
#define PERCENT_WIDTH 5
#define LEAST_NAME_WIDTH 20
#define WANTED_NAME_WIDTH 32 /* beside counts, states give way to a name up to this */
#define LEAST_SHOWN_PERCENT 0.5 /* of a row's time */
#define LARGE_PART_PERCENT 5 /* likewise. Beside dependencies, a long name gives way to such a part */
#define MAX_SERVING_ROWS 1
/* These are of all the busy time. */
#define LEAST_COLUMN_PERCENT 0.1
#define LEAST_SIDE_ROW_PERCENT 1 /* for a row beside the endpoints: nearly every recording has a little of each */
#define THREAD_ROW_PARTS 1000 /* a thread with less than one part in this many has no row of its own */

/* The parts of a row's time: the states, and then the dependencies. */
#define PARTS (RBP_STATES + RBP_DEPENDENCIES)

static const char *const state_names[RBP_STATES] = {
	[RBP_RUNNING] = "cpu",	[RBP_GC] = "gc",	 [RBP_RUNNABLE] = "runq", [RBP_GVL_WAIT] = "gvl",
	[RBP_LOCK] = "lock",	[RBP_IO] = "io",	 [RBP_SLEEP] = "sleep",	  [RBP_WAIT] = "wait",
	[RBP_STOPPED] = "stop", [RBP_UNKNOWN] = "other",
};

enum figure {
	FIGURE_COUNT,
	FIGURE_P50,
	FIGURE_P99,
	FIGURE_QUEUE,
	FIGURE_CALLS, /* of a request; it gives way to the parts */
	FIGURES,
};

static const char *const figure_names[FIGURES] = {
	[FIGURE_COUNT] = "count", [FIGURE_P50] = "p50",	    [FIGURE_P99] = "p99",
	[FIGURE_QUEUE] = "queue", [FIGURE_CALLS] = "calls",
};

struct time {
	struct rbp_state_times busy;
	struct rbp_dependency_totals calls;
};

struct row {
	char *name; /* printable */
	int64_t total_ns, ns[PARTS];
	struct rbp_figure figures[FIGURES]; /* empty if not known */
};

struct grid {
	RBP_VEC(struct row) rows;
	size_t endpoints; /* the first so many rows */
	bool has_counts;
	const struct rbp_breakdown *breakdown;
	struct rbp_table endpoint_calls, thread_calls, makers;
	/* With the space before it; 0 for a column that is left out. */
	int figure_widths[FIGURES], part_widths[PARTS];
	size_t name_width;
	int decimals;
};

/* Calls from only a part of the time would pass for all, so the table then has none. */
static struct grid grid_new(const struct rbp_analysis *analysis)
{
	bool is_partial = rbp_calls_are_partial(analysis->profile);
	const rbp_calls_rows *calls = is_partial ? &(rbp_calls_rows){ 0 } : &analysis->calls;
	struct grid grid = { .has_counts = analysis->requests.count,
			     .breakdown = &analysis->breakdown,
			     .makers = rbp_call_makers_of(calls, &analysis->requests),
			     .endpoint_calls = rbp_dependencies_by_endpoint(calls),
			     .thread_calls = rbp_dependencies_by_thread(calls, analysis->idle_calls,
									&analysis->breakdown, &analysis->responsible) };

	if (!is_partial)
		rbp_dependencies_add_waits(&grid.endpoint_calls, &analysis->breakdown);
	rbp_call_makers_count_calls(&grid.makers, calls, NULL);
	return grid;
}

static void grid_clear(struct grid *grid)
{
	RBP_VEC_EACH(row, &grid->rows)
		free(row->name);
	RBP_VEC_FREE(&grid->rows);
	rbp_table_clear(&grid->endpoint_calls);
	rbp_table_clear(&grid->thread_calls);
	rbp_table_clear(&grid->makers);
}

static const char *part_name(size_t part)
{
	return part < RBP_STATES ? state_names[part] : rbp_dependency_names[part - RBP_STATES];
}

static struct time time_of(const struct grid *grid, const struct rbp_group *group)
{
	return (struct time){ group->busy, *rbp_dependencies_find(&grid->thread_calls,
								  rbp_table_index(&grid->breakdown->groups, group)) };
}

/* The row is of the counted requests, so it leaves out the calls of any others, as far as their samples tell. */
static struct time endpoint_time(const struct grid *grid, const struct rbp_endpoint_row *endpoint)
{
	struct time time = { endpoint->time, *rbp_dependencies_find(&grid->endpoint_calls, endpoint->name) };
	const struct rbp_call_makers *makers = rbp_table_find(&grid->makers, &endpoint->name);

	if (makers && endpoint->most_ns > 0)
		rbp_dependency_totals_scale(&time.calls, fmax((double)makers->counted / (double)makers->seen,
							      (double)time.busy.total_ns / (double)endpoint->most_ns));
	return time;
}

static void add_time(struct time *sum, struct time more)
{
	rbp_state_times_add_all(&sum->busy, more.busy.ns);
	rbp_dependency_totals_add_all(&sum->calls, &more.calls);
}

static struct row *add_row(struct grid *grid, const char *name, struct time time)
{
	struct rbp_time_parts parts = rbp_time_parts_of(&time.busy, &time.calls);
	struct row row = { .name = rbp_text_printable(name), .total_ns = time.busy.total_ns };

	memcpy(row.ns, parts.state_ns, sizeof(parts.state_ns));
	memcpy(row.ns + RBP_STATES, parts.dependency_ns, sizeof(parts.dependency_ns));
	RBP_VEC_PUSH(&grid->rows, row);
	return &grid->rows.items[grid->rows.count - 1];
}

/* The one row of all that have none of their own. */
static struct row *add_rest(struct grid *grid, size_t count, struct time time)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%zu more (--all)", count);

	return add_row(grid, name, time);
}

static void set_figures(const struct grid *grid, struct row *row, const struct rbp_endpoint_requests *requests,
			int64_t calls)
{
	const struct rbp_call_makers *makers = rbp_table_find(&grid->makers, &requests->name);

	row->figures[FIGURE_COUNT] = rbp_marked_count_text(requests->count, requests->quality);
	row->figures[FIGURE_P50] = rbp_duration_text(rbp_requests_percentile(requests, 50));
	row->figures[FIGURE_P99] = rbp_duration_text(rbp_requests_percentile(requests, 99));
	if (requests->queue_count)
		row->figures[FIGURE_QUEUE] = rbp_duration_text(requests->queue_ns / requests->queue_count);
	if (calls && makers)
		row->figures[FIGURE_CALLS] =
			rbp_mean_count_text(fmin((double)calls, makers->calls) / (double)requests->count);
}

static void add_endpoints(struct grid *grid, const struct rbp_analysis *analysis, size_t most)
{
	RBP_CLEANUP(rbp_endpoint_rows_free) rbp_endpoint_rows endpoints = rbp_endpoint_rows_of(analysis);
	struct time rest = { 0 };
	struct rbp_load rest_load = { 0 };

	RBP_VEC_EACH(endpoint, &endpoints) {
		const struct rbp_endpoint_requests *requests = endpoint->requests;
		struct time time = endpoint_time(grid, endpoint);

		if (grid->rows.count < most) {
			struct row *row = add_row(grid, rbp_profile_text(analysis->profile, endpoint->name), time);

			if (requests)
				set_figures(grid, row, requests, rbp_dependency_count(&time.calls));
			continue;
		}
		add_time(&rest, time);
		if (requests)
			rbp_load_add(&rest_load, requests);
	}
	if (endpoints.count > most) {
		struct row *row = add_rest(grid, endpoints.count - most, rest);

		if (rest_load.count)
			row->figures[FIGURE_COUNT] = rbp_marked_count_text(rest_load.count, rest_load.quality);
	}
	grid->endpoints = grid->rows.count;
}

/* The first `most` that have `least_ns` get a row each. */
static void add_threads(struct grid *grid, const rbp_group_list *threads, size_t most, int64_t least_ns)
{
	struct time rest = { 0 };
	size_t listed = 0;

	RBP_VEC_EACH(group, threads) {
		if (listed < most && (*group)->busy.total_ns >= least_ns) {
			add_row(grid, (*group)->name, time_of(grid, *group));
			listed++;
		} else {
			add_time(&rest, time_of(grid, *group));
		}
	}
	if (listed < threads->count)
		add_rest(grid, threads->count - listed, rest);
}

/* Beside endpoints, only the threads that serve them get a row, which says that it is of threads. */
static void add_threads_beside_endpoints(struct grid *grid, const rbp_group_list *threads, int64_t busy_ns,
					 bool is_full)
{
	struct time rest = { 0 };
	size_t listed = 0;

	RBP_VEC_EACH(item, threads) {
		const struct rbp_group *group = *item;
		bool is_notable =
			group->runs_requests && rbp_percent(group->busy.total_ns, busy_ns) >= LEAST_SIDE_ROW_PERCENT;

		if (is_full || (is_notable && listed < MAX_SERVING_ROWS)) {
			RBP_CLEANUP(rbp_free) char *name = rbp_group_text(group);

			add_row(grid, name, time_of(grid, group));
			listed++;
		} else {
			add_time(&rest, time_of(grid, group));
		}
	}
	if (listed < threads->count)
		add_row(grid, "other threads", rest);
}

static void add_rows(struct grid *grid, const struct rbp_summary *summary, const struct rbp_busy_groups *groups,
		     size_t most)
{
	const struct rbp_group *stackless = groups->stackless;
	int64_t busy_ns = summary->analysis.breakdown.busy.total_ns;

	add_endpoints(grid, &summary->analysis, most);
	if (!grid->endpoints)
		add_threads(grid, &groups->threads, most, summary->is_full ? 0 : busy_ns / THREAD_ROW_PARTS);
	if (stackless && (summary->is_full || rbp_percent(stackless->busy.total_ns, busy_ns) >= LEAST_SIDE_ROW_PERCENT))
		add_row(grid, "no stack", time_of(grid, stackless));
	if (grid->endpoints)
		add_threads_beside_endpoints(grid, &groups->threads, busy_ns, summary->is_full);
}

static int decimals_for(int64_t ns)
{
	double seconds = (double)ns / RBP_SECOND;

	if (seconds < 1)
		return 3;
	if (seconds < 30)
		return 2;
	return seconds < 3000 ? 1 : 0;
}

/* Returns the columns that it takes, which is 0 if it does not fit. */
static size_t lay_out_figure(struct grid *grid, enum figure figure, size_t room)
{
	size_t width = 0;

	RBP_VEC_EACH(row, &grid->rows)
		width = RBP_MAX(width, strlen(row->figures[figure].text));
	if (!grid->has_counts || (!width && figure == FIGURE_CALLS))
		return 0;
	width = RBP_MAX(width, strlen(figure_names[figure])) + strlen("  ");
	grid->figure_widths[figure] = width > room ? 0 : (int)width;
	return grid->figure_widths[figure];
}

/* How much a part deserves its column, in percent; 0 if not at all. */
static double claim_of(const struct grid *grid, size_t part)
{
	int64_t ns = 0, total_ns = 0;
	double percent = 0;

	RBP_VEC_EACH(row, &grid->rows) {
		rbp_value_add(&ns, row->ns[part]);
		rbp_value_add(&total_ns, row->total_ns);
		if (grid->has_counts && row < grid->rows.items + grid->endpoints)
			percent = fmax(percent, rbp_percent(row->ns[part], row->total_ns));
	}
	percent = fmax(percent, rbp_percent(ns, total_ns));
	return percent >= (grid->has_counts ? LEAST_SHOWN_PERCENT : LEAST_COLUMN_PERCENT) ? percent : 0;
}

/* With the space before it. */
static size_t part_width(const struct grid *grid, size_t part)
{
	size_t width = grid->has_counts ? PERCENT_WIDTH : CELL_WIDTH;
	bool has_whole = false;

	RBP_VEC_EACH(row, &grid->rows)
		has_whole |= round(rbp_percent(row->ns[part], row->total_ns)) >= 100;
	/* Dependencies need the room. */
	if (grid->has_counts && grid->endpoint_calls.count && !has_whole)
		width--;
	return RBP_MAX(width, strlen(part_name(part)) + 1);
}

/* Adds those with a claim of `least_percent`, the largest first, until one does not fit. Returns the columns taken. */
static size_t lay_out_parts(struct grid *grid, size_t room, double least_percent)
{
	double claims[PARTS];
	size_t used = 0;

	for (size_t part = 0; part < PARTS; part++)
		claims[part] = grid->part_widths[part] ? 0 : claim_of(grid, part);
	while (true) {
		size_t best = 0;

		for (size_t part = 1; part < PARTS; part++)
			best = claims[part] > claims[best] ? part : best;
		size_t width = part_width(grid, best);

		if (claims[best] <= 0 || claims[best] < least_percent || used + width > room)
			return used;
		grid->part_widths[best] = (int)width;
		claims[best] = 0;
		used += width;
	}
}

static void lay_out(struct grid *grid, size_t width)
{
	size_t room = width - (CELL_WIDTH + 1), longest = LEAST_NAME_WIDTH;

	RBP_VEC_EACH(row, &grid->rows)
		longest = RBP_MAX(longest, rbp_text_width(row->name));
	size_t wanted = grid->has_counts ? RBP_MIN(longest, WANTED_NAME_WIDTH) : LEAST_NAME_WIDTH;

	for (enum figure figure = 0; figure < FIGURE_CALLS && (!figure || grid->figure_widths[figure - 1]); figure++)
		room -= lay_out_figure(grid, figure, room - LEAST_NAME_WIDTH);
	if (grid->endpoint_calls.count)
		room -= lay_out_parts(grid, room - LEAST_NAME_WIDTH, LARGE_PART_PERCENT);
	room -= lay_out_parts(grid, rbp_excess(room, wanted), 0);
	room -= lay_out_figure(grid, FIGURE_CALLS, rbp_excess(room, wanted));
	grid->name_width = RBP_MIN(longest, room);
	grid->decimals = decimals_for(grid->breakdown->busy.total_ns);
}

static void write_seconds(const struct rbp_sheet *sheet, const struct grid *grid, int width, int64_t ns)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_format("%.*f", grid->decimals, (double)ns / RBP_SECOND);
	bool rounds_to_zero = !text[strspn(text, "0.")];

	fprintf(sheet->out, " %*s", width - 1, rounds_to_zero ? "-" : text);
}

static void write_part(const struct rbp_sheet *sheet, const struct grid *grid, const struct row *row, size_t part)
{
	double percent = rbp_percent(row->ns[part], row->total_ns);

	if (!grid->has_counts)
		write_seconds(sheet, grid, grid->part_widths[part], row->ns[part]);
	else if (percent > LEAST_SHOWN_PERCENT)
		fprintf(sheet->out, "%*.0f%%", grid->part_widths[part] - 1, percent);
	else
		fprintf(sheet->out, "%*s", grid->part_widths[part], "-");
}

static void write_row(const struct rbp_sheet *sheet, const struct grid *grid, const struct row *row)
{
	rbp_sheet_cell(sheet, RBP_PLAIN, row->name, grid->name_width);
	for (enum figure figure = 0; figure < FIGURES; figure++)
		if (grid->figure_widths[figure])
			fprintf(sheet->out, "%*s", grid->figure_widths[figure],
				*row->figures[figure].text ? row->figures[figure].text : "-");
	fputc(' ', sheet->out);
	write_seconds(sheet, grid, CELL_WIDTH, row->total_ns);
	for (size_t part = 0; part < PARTS; part++)
		if (grid->part_widths[part])
			write_part(sheet, grid, row, part);
	fputc('\n', sheet->out);
}

static void write_grid(const struct rbp_sheet *sheet, const struct grid *grid)
{
	fputc('\n', sheet->out);
	rbp_sheet_cell(sheet, RBP_BOLD, grid->endpoints ? "endpoint" : "thread", grid->name_width);
	for (enum figure figure = 0; figure < FIGURES; figure++)
		if (grid->figure_widths[figure])
			rbp_sheet_styled(sheet, RBP_BOLD, "%*s", grid->figure_widths[figure], figure_names[figure]);
	rbp_sheet_styled(sheet, RBP_BOLD, " %*s", CELL_WIDTH, "busy s");
	for (size_t part = 0; part < PARTS; part++)
		if (grid->part_widths[part])
			rbp_sheet_styled(sheet, RBP_BOLD, "%*s", grid->part_widths[part], part_name(part));
	fputc('\n', sheet->out);
	RBP_VEC_EACH(row, &grid->rows)
		write_row(sheet, grid, row);
}

void rbp_section_groups(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const struct rbp_room *room)
{
	const struct rbp_breakdown *breakdown = &summary->analysis.breakdown;
	RBP_CLEANUP(rbp_busy_groups_clear) struct rbp_busy_groups groups = rbp_busy_groups_of(breakdown);
	RBP_CLEANUP(grid_clear) struct grid grid = grid_new(&summary->analysis);
	/* The row of a single thread would only repeat the line of busy time. */
	size_t least_threads = summary->is_full ? 1 : 2;

	if (!grid.has_counts && !groups.endpoints.count && groups.threads.count < least_threads)
		return;
	add_rows(&grid, summary, &groups, room->groups);
	lay_out(&grid, sheet->width);
	write_grid(sheet, &grid);
}
