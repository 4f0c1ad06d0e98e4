/* The table of busy time by state: a row for each endpoint or, if there are none, for each name of threads. */
#include "analysis/sections/groups.h"

#include <string.h>

#include "analysis/percent.h"
#include "base/text.h"
#include "ui/sections/sections.h"

#define ROWS 8
#define CELL_WIDTH 7
#define LEAST_NAME_WIDTH 20
/* These are of all the busy time. */
#define LEAST_COLUMN_PERCENT 0.1
#define LEAST_STACKLESS_PERCENT 1 /* nearly every recording has a little */
#define THREAD_ROW_PARTS 1000 /* a thread with less than one part in this many has no row of its own */

static const char *const column_names[RBP_STATES] = {
	[RBP_RUNNING] = "cpu",	[RBP_GC] = "gc",	 [RBP_RUNNABLE] = "runq", [RBP_GVL_WAIT] = "gvl",
	[RBP_LOCK] = "lock",	[RBP_IO] = "io",	 [RBP_SLEEP] = "sleep",	  [RBP_WAIT] = "wait",
	[RBP_STOPPED] = "stop", [RBP_UNKNOWN] = "other",
};

struct row {
	char *name; /* printable */
	struct rbp_state_times busy;
};

struct grid {
	RBP_VEC(struct row) rows;
	bool has_column[RBP_STATES];
	size_t name_width;
	int decimals;
};

static void grid_clear(struct grid *grid)
{
	RBP_VEC_EACH(row, &grid->rows)
		free(row->name);
	RBP_VEC_FREE(&grid->rows);
}

static void add_row(struct grid *grid, const char *name, const struct rbp_state_times *busy)
{
	RBP_VEC_PUSH(&grid->rows, { .name = rbp_text_printable(name), .busy = *busy });
}

static void add_times(struct rbp_state_times *sum, const struct rbp_state_times *times)
{
	rbp_value_add(&sum->total_ns, times->total_ns);
	for (int state = 0; state < RBP_STATES; state++)
		rbp_value_add(&sum->ns[state], times->ns[state]);
}

/* The first `most` of the groups that have a name and `least_ns` get a row each, and the others one together. */
static void add_named_rows(struct grid *grid, const rbp_group_list *groups, size_t most, int64_t least_ns)
{
	struct rbp_state_times rest = { 0 };
	size_t listed = 0, left_out = 0;

	RBP_VEC_EACH(item, groups) {
		const struct rbp_group *group = *item;

		if (group->key.kind == RBP_GROUP_OUTSIDE)
			continue;
		if (listed < most && group->busy.total_ns >= least_ns) {
			add_row(grid, group->name, &group->busy);
			listed++;
		} else {
			add_times(&rest, &group->busy);
			left_out++;
		}
	}
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%zu more (--all)", left_out);

	if (left_out)
		add_row(grid, name, &rest);
}

/* The threads beside a server's endpoints. */
static void add_other_threads(struct grid *grid, const rbp_group_list *threads, bool is_full)
{
	struct rbp_state_times sum = { 0 };

	if (is_full) {
		add_named_rows(grid, threads, SIZE_MAX, 0);
		return;
	}
	RBP_VEC_EACH(group, threads)
		add_times(&sum, &(*group)->busy);
	if (threads->count)
		add_row(grid, "other threads", &sum);
}

static void add_rows(struct grid *grid, const struct rbp_busy_groups *groups, int64_t busy_ns, bool is_full)
{
	const struct rbp_group *stackless = groups->stackless;
	size_t most = is_full ? SIZE_MAX : ROWS;

	if (groups->endpoints.count)
		add_named_rows(grid, &groups->endpoints, most, 0);
	else
		add_named_rows(grid, &groups->threads, most, is_full ? 0 : busy_ns / THREAD_ROW_PARTS);
	RBP_VEC_EACH(group, &groups->endpoints)
		if ((*group)->key.kind == RBP_GROUP_OUTSIDE)
			add_row(grid, "outside actions", &(*group)->busy);
	if (stackless && (is_full || rbp_percent(stackless->busy.total_ns, busy_ns) >= LEAST_STACKLESS_PERCENT))
		add_row(grid, "no stack", &stackless->busy);
	if (groups->endpoints.count)
		add_other_threads(grid, &groups->threads, is_full);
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

/* On a narrow terminal the states with the least time give way. */
static void lay_out(struct grid *grid, const struct rbp_state_times *busy, size_t width)
{
	struct rbp_state_times hidden = *busy;
	size_t used = CELL_WIDTH + 1;

	while (used + CELL_WIDTH + LEAST_NAME_WIDTH <= width) {
		int largest = 0;

		for (int state = 1; state < RBP_STATES; state++)
			largest = hidden.ns[state] > hidden.ns[largest] ? state : largest;
		if (rbp_percent(hidden.ns[largest], busy->total_ns) < LEAST_COLUMN_PERCENT)
			break;
		grid->has_column[largest] = true;
		hidden.ns[largest] = 0;
		used += CELL_WIDTH;
	}
	grid->name_width = LEAST_NAME_WIDTH;
	RBP_VEC_EACH(row, &grid->rows)
		grid->name_width = RBP_MAX(grid->name_width, rbp_text_width(row->name));
	grid->name_width = RBP_MIN(grid->name_width, width - used);
	grid->decimals = decimals_for(busy->total_ns);
}

static void write_seconds(const struct rbp_sheet *sheet, const struct grid *grid, int64_t ns)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_format("%.*f", grid->decimals, (double)ns / RBP_SECOND);
	bool rounds_to_zero = !text[strspn(text, "0.")];

	fprintf(sheet->out, " %*s", CELL_WIDTH - 1, rounds_to_zero ? "-" : text);
}

static void write_grid(const struct rbp_sheet *sheet, const struct grid *grid, const char *heading)
{
	fputc('\n', sheet->out);
	rbp_sheet_cell(sheet, RBP_BOLD, heading, grid->name_width);
	rbp_sheet_styled(sheet, RBP_BOLD, " %*s", CELL_WIDTH, "busy s");
	for (int state = 0; state < RBP_STATES; state++)
		if (grid->has_column[state])
			rbp_sheet_styled(sheet, RBP_BOLD, "%*s", CELL_WIDTH, column_names[state]);
	RBP_VEC_EACH(row, &grid->rows) {
		fputc('\n', sheet->out);
		rbp_sheet_cell(sheet, RBP_PLAIN, row->name, grid->name_width);
		fputc(' ', sheet->out);
		write_seconds(sheet, grid, row->busy.total_ns);
		for (int state = 0; state < RBP_STATES; state++)
			if (grid->has_column[state])
				write_seconds(sheet, grid, row->busy.ns[state]);
	}
	fputc('\n', sheet->out);
}

void rbp_section_groups(const struct rbp_sheet *sheet, const struct rbp_summary *summary)
{
	const struct rbp_breakdown *breakdown = &summary->analysis.breakdown;
	RBP_CLEANUP(rbp_busy_groups_clear) struct rbp_busy_groups groups = rbp_busy_groups_of(breakdown);
	RBP_CLEANUP(grid_clear) struct grid grid = { 0 };
	/* The row of a single thread would only repeat the line of busy time. */
	size_t least_threads = summary->is_full ? 1 : 2;

	if (!groups.endpoints.count && groups.threads.count < least_threads)
		return;
	add_rows(&grid, &groups, breakdown->busy.total_ns, summary->is_full);
	lay_out(&grid, &breakdown->busy, sheet->width);
	write_grid(sheet, &grid, groups.endpoints.count ? "endpoint" : "thread");
}
