#include "ui/top_screen.h"

#include <string.h>

#include "analysis/percent.h"
#include "analysis/place.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/name_clashes.h"
#include "profile/names.h"
#include "profile/statistics.h"
#include "profile/types.h"
#include "ui/terminal.h"
#include "ui/top_calls.h"
#include "ui/top_requests.h"

#define COLUMN_COUNT 7
#define FIGURE_WIDTH 7
#define MIN_NAME_WIDTH 30
#define ID_WIDTH 8
#define FOOT_LINES 2

enum line {
	STATUS_LINE,
	TOTALS_LINE,
	PANEL_LINE,
};

/* These count from the end of the panel of requests, which a process without any does not have. */
enum view_line {
	VIEWS_LINE,
	UPPER_HEADING_LINE,
	LOWER_HEADING_LINE,
	FIRST_ROW_LINE,
};

static const struct heading {
	const char *upper, *lower;
} headings[RBP_TOP_MEASURES] = {
	[RBP_TOP_CPU] = { "", "CPU" },
	[RBP_TOP_TOTAL] = { "total", "CPU" },
	[RBP_TOP_GC] = { "", "GC" },
	[RBP_TOP_WALL] = { "", "wall" },
	[RBP_TOP_RUNNABLE] = { "core", "wait" },
	[RBP_TOP_GVL_WAIT] = { "GVL", "wait" },
	[RBP_TOP_LOCK_WAIT] = { "lock", "wait" },
	[RBP_TOP_IO] = { "", "I/O" },
	[RBP_TOP_GVL_BLAME] = { "GVL", "blame" },
	[RBP_TOP_LOCK_BLAME] = { "lock", "blame" },
};

struct view {
	const char *title, *subject, *if_empty;
	enum rbp_top_measure columns[COLUMN_COUNT];
};

static const struct view views[RBP_TOP_VIEWS] = {
	[RBP_TOP_METHODS] = { .title = "Methods",
			      .subject = "method",
			      .if_empty = "No method ran, or waited for I/O or a lock.",
			      .columns = { RBP_TOP_CPU, RBP_TOP_TOTAL, RBP_TOP_GC, RBP_TOP_GVL_BLAME,
					   RBP_TOP_LOCK_BLAME, RBP_TOP_LOCK_WAIT, RBP_TOP_IO } },
	[RBP_TOP_THREADS] = { .title = "Threads",
			      .subject = "    PID     TID thread",
			      .if_empty = "No threads.",
			      .columns = { RBP_TOP_CPU, RBP_TOP_GC, RBP_TOP_GVL_WAIT, RBP_TOP_GVL_BLAME,
					   RBP_TOP_LOCK_WAIT, RBP_TOP_IO, RBP_TOP_RUNNABLE } },
	[RBP_TOP_ENDPOINTS] = { .title = "Endpoints",
				.subject = "endpoint",
				.if_empty = "No request or job ran. --endpoint-frame makes any method an endpoint.",
				.columns = { RBP_TOP_WALL, RBP_TOP_CPU, RBP_TOP_GC, RBP_TOP_GVL_WAIT, RBP_TOP_GVL_BLAME,
					     RBP_TOP_LOCK_WAIT, RBP_TOP_IO } },
	[RBP_TOP_PROCESSES] = { .title = "Processes",
				.subject = "    PID command",
				.if_empty = "No processes.",
				.columns = { RBP_TOP_CPU, RBP_TOP_GC, RBP_TOP_GVL_WAIT, RBP_TOP_LOCK_WAIT, RBP_TOP_IO,
					     RBP_TOP_RUNNABLE, RBP_TOP_WALL } },
	[RBP_TOP_REQUESTS] = { .title = "Requests", .if_empty = "No request or job ended." },
	[RBP_TOP_CALLS] = { .title = "Calls",
			    .if_empty = "No call to a dependency ended, but for those that wait for work." },
};

/* One picture. */
struct canvas {
	struct rbp_top_screen *screen;
	const struct rbp_top_scene *scene;
	struct rbp_terminal_size size;
	size_t first_column, column_count; /* those that fit, the sorted one among them */
	struct rbp_top_table requests;
	struct rbp_top_call_table calls;
	int view_line; /* the first after the panel */
};

void rbp_top_screen_free(struct rbp_top_screen *screen)
{
	RBP_VEC_FREE(&screen->rows.list);
	RBP_VEC_FREE(&screen->latencies);
	rbp_call_lines_free(&screen->calls);
}

/* That of requests comes with the first request, and both it and that of calls with the first call. */
static size_t view_count(const struct rbp_top_screen *screen)
{
	if (screen->has_had_calls)
		return RBP_TOP_VIEWS;
	return screen->most_latencies ? RBP_TOP_CALLS : RBP_TOP_REQUESTS;
}

static size_t column_count(enum rbp_top_view view)
{
	if (view == RBP_TOP_CALLS)
		return RBP_TOP_CALL_FIGURES;
	return view == RBP_TOP_REQUESTS ? RBP_TOP_FIGURES : COLUMN_COUNT;
}

static size_t row_count(const struct rbp_top_screen *screen)
{
	if (screen->view == RBP_TOP_CALLS)
		return screen->calls.count;
	return screen->view == RBP_TOP_REQUESTS ? screen->latencies.count : screen->rows.list.count;
}

void rbp_top_screen_key(struct rbp_top_screen *screen, int key)
{
	size_t *sorted_by = &screen->sorted_by[screen->view];
	size_t columns = column_count(screen->view);

	if (key == RBP_KEY_UP || key == RBP_KEY_PAGE_UP) {
		screen->first_row = rbp_excess(screen->first_row, key == RBP_KEY_UP ? 1 : screen->page_rows);
		return;
	}
	if (key == RBP_KEY_DOWN || key == RBP_KEY_PAGE_DOWN) {
		screen->first_row += key == RBP_KEY_DOWN ? 1 : screen->page_rows;
		return;
	}
	if (key >= '1' && key < '1' + (int)view_count(screen))
		screen->view = key - '1';
	else if (key == '\t')
		screen->view = (screen->view + 1) % view_count(screen);
	else if (key == RBP_KEY_RIGHT || key == '>')
		*sorted_by = (*sorted_by + 1) % columns;
	else if (key == RBP_KEY_LEFT || key == '<')
		*sorted_by = (*sorted_by + columns - 1) % columns;
	else if (key != RBP_KEY_HOME)
		return;
	screen->first_row = 0;
}

static void draw_status(const struct canvas *canvas)
{
	const struct rbp_top_scene *scene = canvas->scene;
	int column = rbp_terminal_put(STATUS_LINE, 0, RBP_LOOK_BOLD, "rbperf top ");

	if (scene->paused || scene->ended)
		column =
			rbp_terminal_put(STATUS_LINE, column, RBP_LOOK_REVERSE, scene->paused ? " PAUSED " : " ENDED ");
	column = rbp_terminal_put(STATUS_LINE, column, RBP_LOOK_PLAIN, " %u process%s", scene->processes,
				  scene->processes == 1 ? "" : "es");
	if (!scene->profile)
		return;
	rbp_terminal_put(
		STATUS_LINE, column, RBP_LOOK_PLAIN, ", last %.0f s, %s samples at %u Hz, %s lost, cost %.1f%%",
		(double)scene->profile->duration_ns / RBP_SECOND,
		rbp_count_text(rbp_stat_number(scene->profile, RBP_STAT_TICKS)).text, scene->frequency_hz,
		rbp_count_text(rbp_stat_number(scene->profile, RBP_STAT_LOST_RECORDS)).text, scene->cost_percent);

	const int64_t *ns = canvas->screen->rows.ns;
	rbp_terminal_put(
		TOTALS_LINE, 0, RBP_LOOK_PLAIN,
		"CPU %.1f%%   GC %.1f%% of CPU   GVL wait %.1f%% of the time ready to run",
		rbp_percent(ns[RBP_TOP_CPU], scene->profile->duration_ns), rbp_percent(ns[RBP_TOP_GC], ns[RBP_TOP_CPU]),
		rbp_percent(ns[RBP_TOP_GVL_WAIT], ns[RBP_TOP_CPU] + ns[RBP_TOP_RUNNABLE] + ns[RBP_TOP_GVL_WAIT]));
}

/* The first rows of the view of requests, above any other view. Returns the lines that it takes: half of the room. */
static int draw_panel(const struct canvas *canvas)
{
	const struct rbp_top_screen *screen = canvas->screen;
	int room = (canvas->size.lines - PANEL_LINE - FIRST_ROW_LINE - FOOT_LINES) / 2;
	size_t lines = RBP_MIN((size_t)RBP_MAX(room, 0), screen->most_latencies), count = screen->latencies.count;
	size_t shown = count > lines && lines > 1 ? lines - 1 : RBP_MIN(count, lines);

	if (!lines || screen->view == RBP_TOP_REQUESTS)
		return 0;
	rbp_top_requests_draw_heading(&canvas->requests, PANEL_LINE);
	for (size_t i = 0; i < shown; i++)
		rbp_top_requests_draw_row(&canvas->requests, PANEL_LINE + 1 + (int)i, i);
	if (!count)
		rbp_terminal_put(PANEL_LINE + 1, 0, RBP_LOOK_PLAIN, "%s", views[RBP_TOP_REQUESTS].if_empty);
	else if (shown < count && shown < lines)
		rbp_terminal_put(PANEL_LINE + (int)lines, 0, RBP_LOOK_PLAIN, "    and %s more, in view %d",
				 rbp_count_text(count - shown).text, RBP_TOP_REQUESTS + 1);
	return (int)lines + 1;
}

static void draw_headings(const struct canvas *canvas)
{
	const struct rbp_top_screen *screen = canvas->screen;
	const struct view *view = &views[screen->view];
	int column = 0, upper_line = canvas->view_line + UPPER_HEADING_LINE,
	    lower_line = canvas->view_line + LOWER_HEADING_LINE;

	for (size_t i = 0; i < view_count(screen); i++)
		column = rbp_terminal_put(canvas->view_line + VIEWS_LINE, column,
					  i == screen->view ? RBP_LOOK_REVERSE : RBP_LOOK_PLAIN,
					  i == screen->view ? "[%zu %s]" : " %zu %s ", i + 1, views[i].title);
	if (screen->view == RBP_TOP_REQUESTS) {
		rbp_top_requests_draw_heading(&canvas->requests, lower_line);
		return;
	}
	if (screen->view == RBP_TOP_CALLS) {
		rbp_top_calls_draw_heading(&canvas->calls, lower_line);
		return;
	}
	for (size_t i = 0; i < canvas->column_count; i++) {
		const struct heading *heading = &headings[view->columns[canvas->first_column + i]];
		bool sorted = canvas->first_column + i == screen->sorted_by[screen->view];

		column = (int)i * FIGURE_WIDTH;
		rbp_terminal_put(upper_line, column, RBP_LOOK_BOLD, "%*s", FIGURE_WIDTH - 1, heading->upper);
		column = rbp_terminal_put(lower_line, column, sorted ? RBP_LOOK_BOLD | RBP_LOOK_REVERSE : RBP_LOOK_BOLD,
					  "%*s%c", FIGURE_WIDTH - 1, heading->lower, sorted ? '*' : ' ');
	}
	rbp_terminal_put(lower_line, column + 1, RBP_LOOK_BOLD, "%s", view->subject);
}

static void draw_name(const struct canvas *canvas, int line, int column, const struct rbp_top_row *row)
{
	const struct rbp_top_key *key = &row->key;
	const struct rbp_profile *profile = canvas->scene->profile;
	const char *path = rbp_profile_text(profile, key->file);

	if (key->pid)
		column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "%*u ", ID_WIDTH - 1, key->pid);
	if (key->tid)
		column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "%*u ", ID_WIDTH - 1, key->tid);
	if (canvas->screen->view == RBP_TOP_PROCESSES) {
		RBP_CLEANUP(rbp_free) char *command = canvas->scene->command_of((int)key->pid);

		rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "%s", command);
		return;
	}
	RBP_CLEANUP(rbp_free)
	char *name = rbp_text_fit(rbp_profile_text(profile, key->name), RBP_MAX(canvas->size.columns - column, 0));

	column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "%s", name);
	if (*path && strcmp(path, RBP_FILE_VM) != 0) {
		RBP_CLEANUP(rbp_free)
		char *file =
			row->tail ? rbp_code_name_place(&(struct rbp_code_name){ .file = path, .tail = row->tail }, 0)
				  : rbp_shortest_place_text(path, 0);

		column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "  %s", file);
	}
	/* Cut at the edge, it would read as another line. */
	if (key->line && column + snprintf(NULL, 0, ":%d", key->line) <= canvas->size.columns)
		rbp_terminal_put(line, column, RBP_LOOK_PLAIN, ":%d", key->line);
}

static void draw_row(const struct canvas *canvas, int line, const struct rbp_top_row *row)
{
	const struct view *view = &views[canvas->screen->view];
	int column = 0;

	for (size_t i = canvas->first_column; i < canvas->first_column + canvas->column_count; i++) {
		double share = rbp_percent(row->ns[view->columns[i]], canvas->scene->profile->duration_ns);

		if (share < 0.05)
			column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "%*s ", FIGURE_WIDTH - 1, "-");
		else
			column = rbp_terminal_put(line, column, RBP_LOOK_PLAIN, "%*.*f ", FIGURE_WIDTH - 1,
						  share < 9999, share);
	}
	draw_name(canvas, line, column + 1, row);
}

static const char *why_empty(const struct canvas *canvas)
{
	if (!canvas->scene->profile)
		return "Recording the first second...";
	if (!canvas->scene->processes && !canvas->scene->ended)
		return "No Ruby process is running. One that starts will show here.";
	return views[canvas->screen->view].if_empty;
}

static void draw_rows(const struct canvas *canvas)
{
	struct rbp_top_screen *screen = canvas->screen;
	size_t count = row_count(screen);
	int line = canvas->view_line + FIRST_ROW_LINE;

	screen->page_rows = RBP_MAX(canvas->size.lines - line - FOOT_LINES, 0);
	screen->first_row = RBP_MIN(screen->first_row, rbp_excess(count, screen->page_rows));
	if (!count)
		rbp_terminal_put(line, 0, RBP_LOOK_PLAIN, "%s", why_empty(canvas));
	for (size_t i = screen->first_row; i < RBP_MIN(screen->first_row + screen->page_rows, count); i++)
		if (screen->view == RBP_TOP_CALLS)
			rbp_top_calls_draw_row(&canvas->calls, line++, i);
		else if (screen->view == RBP_TOP_REQUESTS)
			rbp_top_requests_draw_row(&canvas->requests, line++, i);
		else
			draw_row(canvas, line++, &screen->rows.list.items[i]);
}

static const char *explanation(enum rbp_top_view view)
{
	if (view == RBP_TOP_CALLS)
		return "`time` is percent of the time shown. A figure with % is of an endpoint's time.";
	return view == RBP_TOP_REQUESTS
		       ? "`time` is percent of the time shown. `queue` is a mean, and not in p50 or p99."
		       : "Figures are percent of the time shown: 100 is one thread throughout.";
}

static void draw_foot(const struct canvas *canvas)
{
	const struct rbp_top_scene *scene = canvas->scene;
	int line = canvas->size.lines - FOOT_LINES;

	if (line < canvas->view_line + FIRST_ROW_LINE)
		return;
	rbp_terminal_put(line, 0, scene->message ? RBP_LOOK_BOLD : RBP_LOOK_PLAIN, "%s",
			 scene->message ?: explanation(canvas->screen->view));
	rbp_terminal_put(line + 1, 0, RBP_LOOK_REVERSE,
			 " q quit  1-%zu view  < > sort  p %s  w window (%u s)  s save %*s", view_count(canvas->screen),
			 scene->paused ? "resume" : "pause", scene->window_s, canvas->size.columns, "");
}

void rbp_top_screen_draw(struct rbp_top_screen *screen, const struct rbp_top_scene *scene)
{
	struct canvas canvas = { .screen = screen, .scene = scene, .size = rbp_terminal_begin() };
	size_t sorted_by = screen->sorted_by[screen->view];

	canvas.column_count = RBP_MIN(RBP_MAX((canvas.size.columns - MIN_NAME_WIDTH) / FIGURE_WIDTH, 1), COLUMN_COUNT);
	canvas.first_column = rbp_excess(sorted_by + 1, canvas.column_count);
	canvas.requests = (struct rbp_top_table){ .profile = scene->profile,
						  .rows = &screen->latencies,
						  .order = screen->sorted_by[RBP_TOP_REQUESTS],
						  .marks_order = screen->view == RBP_TOP_REQUESTS,
						  .width = canvas.size.columns };
	if (scene->profile) {
		rbp_top_rows_build(&screen->rows, scene->profile, screen->view, views[screen->view].columns[sorted_by]);
		rbp_top_requests_build(&screen->latencies, scene->profile, canvas.requests.order);
		screen->most_latencies = RBP_MAX(screen->most_latencies, screen->latencies.count);
		screen->has_had_calls |= (rbp_used_types(scene->profile) & rbp_call_types(scene->profile)) != 0;
	}
	rbp_call_lines_free(&screen->calls);
	if (scene->profile && screen->view == RBP_TOP_CALLS)
		screen->calls = rbp_top_calls_of(scene->profile, sorted_by);
	canvas.calls = rbp_top_call_table_of(scene->profile, &screen->calls, screen->sorted_by[RBP_TOP_CALLS],
					     canvas.size.columns);
	rbp_top_requests_lay_out(&canvas.requests, screen->view == RBP_TOP_CALLS);
	draw_status(&canvas);
	canvas.view_line = PANEL_LINE + draw_panel(&canvas);
	draw_headings(&canvas);
	draw_rows(&canvas);
	draw_foot(&canvas);
	rbp_terminal_show();
}
