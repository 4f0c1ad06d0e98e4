/* The table of the costliest calls to dependencies, with the line that makes each. */
#include <string.h>

#include "analysis/percent.h"
#include "base/text.h"
#include "ui/call_figures.h"
#include "ui/line_row.h"
#include "ui/sections/sections.h"

#define LEAST_PERCENT 0.1 /* of the busy time */
#define MANY_PER_REQUEST 10 /* the line with the most is shown from here on, however quick they are */
#define CALL_PARTS 3 /* what is called gets one in so many of the width */
#define TIME_WIDTH 8
#define LEAST_LINE_WIDTH 24 /* with less room, it goes under its row */

struct table {
	RBP_VEC(const struct rbp_call_line *) rows;
	int count_width, mean_width; /* with the space before them; the second is 0 without requests */
	size_t call_width;
};

static void table_clear(struct table *table)
{
	RBP_VEC_FREE(&table->rows);
}

static const struct rbp_call_line *most_repeated(const rbp_call_lines *lines)
{
	const struct rbp_call_line *most = NULL;

	RBP_VEC_EACH(line, lines)
		if (rbp_calls_per_request(line) >= MANY_PER_REQUEST && (!most || line->count > most->count))
			most = line;
	return most;
}

static void choose_rows(struct table *table, const struct rbp_summary *summary, const rbp_call_lines *lines,
			size_t most)
{
	const struct rbp_call_line *repeated = most > 1 ? most_repeated(lines) : NULL;
	int64_t busy_ns = summary->analysis.breakdown.busy.total_ns;

	RBP_VEC_EACH(line, lines) {
		bool has_room = table->rows.count + (repeated && repeated > line) < most;

		if (summary->is_full || line == repeated ||
		    (has_room && rbp_percent(line->ns, busy_ns) >= LEAST_PERCENT))
			RBP_VEC_PUSH(&table->rows, line);
	}
}

static void lay_out(struct table *table, const struct rbp_profile *profile, size_t width)
{
	size_t count_width = strlen("count"), mean_width = 0;

	table->call_width = strlen("call");
	RBP_VEC_EACH(row, &table->rows) {
		RBP_CLEANUP(rbp_free) char *call = rbp_call_brief_text(profile, *row, width / CALL_PARTS);

		count_width = RBP_MAX(count_width, strlen(rbp_call_count_text(*row).text));
		if ((*row)->requests)
			mean_width = RBP_MAX(RBP_MAX(mean_width, strlen("per req")),
					     strlen(rbp_calls_per_request_text(*row).text));
		table->call_width = RBP_MAX(table->call_width, rbp_text_width(call));
	}
	table->count_width = (int)(count_width + strlen("  "));
	table->mean_width = mean_width ? (int)(mean_width + strlen("  ")) : 0;
}

/* `used` is the columns of the figures. */
static bool has_room_for_line(const struct rbp_sheet *sheet, const struct table *table, size_t used)
{
	return used + table->call_width + strlen("  ") + LEAST_LINE_WIDTH <= sheet->width;
}

static void write_row(const struct rbp_sheet *sheet, const struct table *table, const struct rbp_profile *profile,
		      const struct rbp_call_line *line)
{
	size_t used = fprintf(sheet->out, "%*s%*s%*s  ", TIME_WIDTH, rbp_call_time_text(line).text, table->count_width,
			      rbp_call_count_text(line).text, table->mean_width,
			      table->mean_width ? rbp_calls_per_request_text(line).text : "");

	if (has_room_for_line(sheet, table, used)) {
		RBP_CLEANUP(rbp_free) char *call = rbp_call_brief_text(profile, line, table->call_width);

		rbp_sheet_cell(sheet, RBP_PLAIN, call, table->call_width);
		rbp_line_row_end(sheet, used + table->call_width, "  ", profile, line->line);
		return;
	}
	RBP_CLEANUP(rbp_free) char *fitted = rbp_call_brief_text(profile, line, rbp_excess(sheet->width, used));

	fprintf(sheet->out, "%s\n%*s", fitted, TIME_WIDTH, "");
	rbp_line_row_end(sheet, TIME_WIDTH, "  ", profile, line->line);
}

static void write_heading(const struct rbp_sheet *sheet, const struct table *table, size_t left_out)
{
	RBP_CLEANUP(rbp_free)
	char *start = rbp_format("%*s%*s%*s  ", TIME_WIDTH, "time", table->count_width, "count", table->mean_width,
				 table->mean_width ? "per req" : "");
	RBP_CLEANUP(rbp_free) char *hint = rbp_format("  (%s more: --by call)", rbp_count_text(left_out).text);
	size_t used = strlen(start) + table->call_width + strlen("  ");

	fputc('\n', sheet->out);
	if (has_room_for_line(sheet, table, strlen(start)))
		rbp_sheet_styled(sheet, RBP_BOLD, "%s%-*s  line", start, (int)table->call_width, "call");
	else
		rbp_sheet_styled(sheet, RBP_BOLD, "%scall", start);
	fprintf(sheet->out, "%s\n", left_out && used + strlen("line") + strlen(hint) <= sheet->width ? hint : "");
}

void rbp_section_calls(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const struct rbp_room *room)
{
	const struct rbp_analysis *analysis = &summary->analysis;
	RBP_CLEANUP(rbp_call_lines_free) rbp_call_lines lines = rbp_call_lines_of(analysis, RBP_ENDPOINTS_TOGETHER);
	RBP_CLEANUP(table_clear) struct table table = { 0 };

	rbp_call_lines_drop_idle(&lines);
	choose_rows(&table, summary, &lines, room->calls);
	if (!table.rows.count)
		return;
	lay_out(&table, analysis->profile, sheet->width);
	write_heading(sheet, &table, lines.count - table.rows.count);
	RBP_VEC_EACH(row, &table.rows)
		write_row(sheet, &table, analysis->profile, *row);
}
