/*
 * The table of busy time by state: a row for each endpoint or, if there are none, for each name of threads. If requests
 * were counted it has their figures too, and the states are percentages rather than seconds.
 */
#include "analysis/sections/groups.h"

#include <string.h>

#include "analysis/endpoint_rows.h"
#include "analysis/percent.h"
#include "base/text.h"
#include "ui/sections/sections.h"

#define CELL_WIDTH 7
#define PERCENT_WIDTH 5
#define LEAST_NAME_WIDTH 20
#define WANTED_NAME_WIDTH 32 /* beside counts, states give way to a name up to this */
#define LEAST_SHOWN_PERCENT 0.5 /* of a row's time */
#define MAX_SERVING_ROWS 1
/* These are of all the busy time. */
#define LEAST_COLUMN_PERCENT 0.1
#define LEAST_SIDE_ROW_PERCENT 1 /* for a row beside the endpoints: nearly every recording has a little of each */
#define THREAD_ROW_PARTS 1000 /* a thread with less than one part in this many has no row of its own */

static const char *const column_names[RBP_STATES] = {
	[RBP_RUNNING] = "cpu",	[RBP_GC] = "gc",	 [RBP_RUNNABLE] = "runq", [RBP_GVL_WAIT] = "gvl",
	[RBP_LOCK] = "lock",	[RBP_IO] = "io",	 [RBP_SLEEP] = "sleep",	  [RBP_WAIT] = "wait",
	[RBP_STOPPED] = "stop", [RBP_UNKNOWN] = "other",
};

enum figure {
	FIGURE_COUNT,
	FIGURE_P50,
	FIGURE_P99,
	FIGURE_QUEUE,
	FIGURES,
};

static const char *const figure_names[FIGURES] = {
	[FIGURE_COUNT] = "count",
	[FIGURE_P50] = "p50",
	[FIGURE_P99] = "p99",
	[FIGURE_QUEUE] = "queue",
};

struct row {
	char *name; /* printable */
	struct rbp_state_times busy;
	struct rbp_figure figures[FIGURES]; /* empty if not known */
};

struct grid {
	RBP_VEC(struct row) rows;
	size_t endpoints; /* the first so many rows */
	bool has_counts;
	/* With the space before it; 0 for a column that is left out. */
	int figure_widths[FIGURES], state_widths[RBP_STATES];
	size_t name_width;
	int decimals;
};

static void grid_clear(struct grid *grid)
{
	RBP_VEC_EACH(row, &grid->rows)
		free(row->name);
	RBP_VEC_FREE(&grid->rows);
}

static struct row *add_row(struct grid *grid, const char *name, const struct rbp_state_times *busy)
{
	RBP_VEC_PUSH(&grid->rows, { .name = rbp_text_printable(name), .busy = *busy });
	return &grid->rows.items[grid->rows.count - 1];
}

/* The one row of all that have none of their own. */
static struct row *add_rest(struct grid *grid, size_t count, const struct rbp_state_times *busy)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%zu more (--all)", count);

	return add_row(grid, name, busy);
}

static void set_figures(struct row *row, const struct rbp_endpoint_requests *requests)
{
	row->figures[FIGURE_COUNT] = rbp_marked_count_text(requests->count, requests->quality);
	row->figures[FIGURE_P50] = rbp_duration_text(rbp_requests_percentile(requests, 50));
	row->figures[FIGURE_P99] = rbp_duration_text(rbp_requests_percentile(requests, 99));
	if (requests->queue_count)
		row->figures[FIGURE_QUEUE] = rbp_duration_text(requests->queue_ns / requests->queue_count);
}

static void add_endpoints(struct grid *grid, const struct rbp_analysis *analysis, size_t most)
{
	RBP_CLEANUP(rbp_endpoint_rows_free) rbp_endpoint_rows endpoints = rbp_endpoint_rows_of(analysis);
	struct rbp_state_times rest = { 0 };
	struct rbp_load rest_load = { 0 };

	RBP_VEC_EACH(endpoint, &endpoints) {
		const struct rbp_endpoint_requests *requests = endpoint->requests;

		if (grid->rows.count < most) {
			struct row *row =
				add_row(grid, rbp_profile_text(analysis->profile, endpoint->name), &endpoint->time);

			if (requests)
				set_figures(row, requests);
			continue;
		}
		rbp_state_times_add_all(&rest, endpoint->time.ns);
		if (requests)
			rbp_load_add(&rest_load, requests);
	}
	if (endpoints.count > most) {
		struct row *row = add_rest(grid, endpoints.count - most, &rest);

		if (rest_load.count)
			row->figures[FIGURE_COUNT] = rbp_marked_count_text(rest_load.count, rest_load.quality);
	}
	grid->endpoints = grid->rows.count;
}

/* The first `most` that have `least_ns` get a row each. */
static void add_threads(struct grid *grid, const rbp_group_list *threads, size_t most, int64_t least_ns)
{
	struct rbp_state_times rest = { 0 };
	size_t listed = 0;

	RBP_VEC_EACH(group, threads) {
		if (listed < most && (*group)->busy.total_ns >= least_ns) {
			add_row(grid, (*group)->name, &(*group)->busy);
			listed++;
		} else {
			rbp_state_times_add_all(&rest, (*group)->busy.ns);
		}
	}
	if (listed < threads->count)
		add_rest(grid, threads->count - listed, &rest);
}

/* Beside endpoints, only the threads that serve them get a row, which says that it is of threads. */
static void add_threads_beside_endpoints(struct grid *grid, const rbp_group_list *threads, int64_t busy_ns,
					 bool is_full)
{
	struct rbp_state_times rest = { 0 };
	size_t listed = 0;

	RBP_VEC_EACH(item, threads) {
		const struct rbp_group *group = *item;
		bool is_notable =
			group->runs_requests && rbp_percent(group->busy.total_ns, busy_ns) >= LEAST_SIDE_ROW_PERCENT;

		if (is_full || (is_notable && listed < MAX_SERVING_ROWS)) {
			RBP_CLEANUP(rbp_free) char *name = rbp_group_text(group);

			add_row(grid, name, &group->busy);
			listed++;
		} else {
			rbp_state_times_add_all(&rest, group->busy.ns);
		}
	}
	if (listed < threads->count)
		add_row(grid, "other threads", &rest);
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
		add_row(grid, "no stack", &stackless->busy);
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

/* Returns the columns that they take. */
static size_t lay_out_figures(struct grid *grid, size_t room)
{
	size_t used = 0;

	for (enum figure figure = 0; grid->has_counts && figure < FIGURES; figure++) {
		size_t width = strlen(figure_names[figure]);

		RBP_VEC_EACH(row, &grid->rows)
			width = RBP_MAX(width, strlen(row->figures[figure].text));
		width += strlen("  ");
		if (used + width > room)
			break;
		grid->figure_widths[figure] = (int)width;
		used += width;
	}
	return used;
}

/* How much a state deserves its column, in percent; 0 if not at all. */
static double claim_of(const struct grid *grid, const struct rbp_state_times *busy, enum rbp_state state)
{
	double percent = rbp_percent(busy->ns[state], busy->total_ns);

	for (size_t i = 0; grid->has_counts && i < grid->endpoints; i++) {
		const struct rbp_state_times *own = &grid->rows.items[i].busy;

		percent = fmax(percent, rbp_percent(own->ns[state], own->total_ns));
	}
	return percent >= (grid->has_counts ? LEAST_SHOWN_PERCENT : LEAST_COLUMN_PERCENT) ? percent : 0;
}

/* Likewise. The states with the least time give way. */
static size_t lay_out_states(struct grid *grid, const struct rbp_state_times *busy, size_t room)
{
	double claims[RBP_STATES];
	size_t used = 0;

	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		claims[state] = claim_of(grid, busy, state);
	while (true) {
		enum rbp_state best = 0;

		for (enum rbp_state state = 1; state < RBP_STATES; state++)
			best = claims[state] > claims[best] ? state : best;
		size_t width = grid->has_counts ? RBP_MAX(PERCENT_WIDTH, strlen(column_names[best]) + 1) : CELL_WIDTH;

		if (claims[best] <= 0 || used + width > room)
			return used;
		grid->state_widths[best] = (int)width;
		claims[best] = 0;
		used += width;
	}
}

static void lay_out(struct grid *grid, const struct rbp_state_times *busy, size_t width)
{
	size_t room = width - (CELL_WIDTH + 1), longest = LEAST_NAME_WIDTH;

	RBP_VEC_EACH(row, &grid->rows)
		longest = RBP_MAX(longest, rbp_text_width(row->name));
	room -= lay_out_figures(grid, room - LEAST_NAME_WIDTH);
	room -= lay_out_states(
		grid, busy,
		rbp_excess(room, grid->has_counts ? RBP_MIN(longest, WANTED_NAME_WIDTH) : LEAST_NAME_WIDTH));
	grid->name_width = RBP_MIN(longest, room);
	grid->decimals = decimals_for(busy->total_ns);
}

static void write_seconds(const struct rbp_sheet *sheet, const struct grid *grid, int64_t ns)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_format("%.*f", grid->decimals, (double)ns / RBP_SECOND);
	bool rounds_to_zero = !text[strspn(text, "0.")];

	fprintf(sheet->out, " %*s", CELL_WIDTH - 1, rounds_to_zero ? "-" : text);
}

static void write_state(const struct rbp_sheet *sheet, const struct grid *grid, const struct row *row,
			enum rbp_state state)
{
	double percent = rbp_percent(row->busy.ns[state], row->busy.total_ns);

	if (!grid->has_counts)
		write_seconds(sheet, grid, row->busy.ns[state]);
	else if (percent > LEAST_SHOWN_PERCENT)
		fprintf(sheet->out, "%*.0f%%", grid->state_widths[state] - 1, percent);
	else
		fprintf(sheet->out, "%*s", grid->state_widths[state], "-");
}

static void write_row(const struct rbp_sheet *sheet, const struct grid *grid, const struct row *row)
{
	rbp_sheet_cell(sheet, RBP_PLAIN, row->name, grid->name_width);
	for (enum figure figure = 0; figure < FIGURES && grid->figure_widths[figure]; figure++)
		fprintf(sheet->out, "%*s", grid->figure_widths[figure],
			*row->figures[figure].text ? row->figures[figure].text : "-");
	fputc(' ', sheet->out);
	write_seconds(sheet, grid, row->busy.total_ns);
	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		if (grid->state_widths[state])
			write_state(sheet, grid, row, state);
	fputc('\n', sheet->out);
}

static void write_grid(const struct rbp_sheet *sheet, const struct grid *grid)
{
	fputc('\n', sheet->out);
	rbp_sheet_cell(sheet, RBP_BOLD, grid->endpoints ? "endpoint" : "thread", grid->name_width);
	for (enum figure figure = 0; figure < FIGURES && grid->figure_widths[figure]; figure++)
		rbp_sheet_styled(sheet, RBP_BOLD, "%*s", grid->figure_widths[figure], figure_names[figure]);
	rbp_sheet_styled(sheet, RBP_BOLD, " %*s", CELL_WIDTH, "busy s");
	for (enum rbp_state state = 0; state < RBP_STATES; state++)
		if (grid->state_widths[state])
			rbp_sheet_styled(sheet, RBP_BOLD, "%*s", grid->state_widths[state], column_names[state]);
	fputc('\n', sheet->out);
	RBP_VEC_EACH(row, &grid->rows)
		write_row(sheet, grid, row);
}

void rbp_section_groups(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const struct rbp_room *room)
{
	const struct rbp_breakdown *breakdown = &summary->analysis.breakdown;
	RBP_CLEANUP(rbp_busy_groups_clear) struct rbp_busy_groups groups = rbp_busy_groups_of(breakdown);
	RBP_CLEANUP(grid_clear) struct grid grid = { .has_counts = summary->analysis.requests.count };
	/* The row of a single thread would only repeat the line of busy time. */
	size_t least_threads = summary->is_full ? 1 : 2;

	if (!grid.has_counts && !groups.endpoints.count && groups.threads.count < least_threads)
		return;
	add_rows(&grid, summary, &groups, room->groups);
	lay_out(&grid, &breakdown->busy, sheet->width);
	write_grid(sheet, &grid);
}
