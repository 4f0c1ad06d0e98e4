#include "ui/call_table.h"

#include <string.h>

#include "base/text.h"
#include "ui/call_figures.h"
#include "ui/line_row.h"

#define INDENT 10
#define GAP 2
#define LEAST_TIME_WIDTH 8
#define LEAST_TEXT_WIDTH 12 /* of an operation or a peer */
#define LONGEST_SHOWN_COLUMNS 24 /* with their SELECT */
#define ENDPOINT_PARTS 3 /* its name gets one in so many of the width */

/* Those before DEPENDENCY are figures. */
enum column {
	TIME,
	COUNT,
	PER_REQUEST,
	EACH,
	DEPENDENCY,
	OPERATION,
	PEER,
	COLUMNS,
};

struct cells {
	struct rbp_figure figures[DEPENDENCY];
	const char *texts[COLUMNS - DEPENDENCY];
};

static const struct cells headings = { { { "time" }, { "count" }, { "per req" }, { "each" } },
				       { "dependency", "operation", "peer" } };

struct table {
	const struct rbp_sheet *sheet;
	const struct rbp_profile *profile;
	struct rbp_call_table_options options;
	bool has_endpoints;
	size_t widths[COLUMNS]; /* 0 for one that is left out */
};

static struct cells cells_of(const struct rbp_profile *profile, const struct rbp_call_line *line)
{
	return (struct cells){ { rbp_call_time_text(line), rbp_call_count_text(line), rbp_calls_per_request_text(line),
				 rbp_call_each_text(line) },
			       { rbp_dependency_names[line->dependency], rbp_call_operation(profile, line),
				 line->peer ? rbp_profile_text(profile, line->peer) : "-" } };
}

static const char *text_at(const struct cells *cells, enum column column)
{
	return column < DEPENDENCY ? cells->figures[column].text : cells->texts[column - DEPENDENCY];
}

static void widen(struct table *table, struct cells cells)
{
	for (enum column column = 0; column < COLUMNS; column++) {
		RBP_CLEANUP(rbp_free) char *text = rbp_text_fit(text_at(&cells, column), table->sheet->width);

		table->widths[column] = RBP_MAX(table->widths[column], rbp_text_width(text));
	}
}

/* The columns by which it is too wide. */
static size_t excess_of(const struct table *table)
{
	size_t width = 0;

	for (enum column column = 0; column < COLUMNS; column++)
		width += table->widths[column] ? table->widths[column] + GAP : 0;
	return rbp_excess(width - GAP, table->sheet->width);
}

/* The longer of operation and peer gives way first, and then whole columns do. */
static void lay_out(struct table *table, const rbp_call_lines *lines)
{
	static const enum column dispensable[] = { PEER, EACH, PER_REQUEST, DEPENDENCY };
	size_t *widths = table->widths;
	bool has_requests = false, has_peers = false;

	widths[TIME] = LEAST_TIME_WIDTH;
	widen(table, headings);
	RBP_VEC_EACH(line, lines) {
		widen(table, cells_of(table->profile, line));
		has_requests |= line->requests != 0;
		has_peers |= line->peer != 0;
		table->has_endpoints |= line->endpoints && !table->options.is_of_one_request;
	}
	if (!has_requests)
		widths[PER_REQUEST] = 0;
	if (!has_peers)
		widths[PEER] = 0;
	while (excess_of(table) && RBP_MAX(widths[OPERATION], widths[PEER]) > LEAST_TEXT_WIDTH)
		widths[widths[OPERATION] > widths[PEER] ? OPERATION : PEER]--;
	for (size_t i = 0; i < ARRAY_SIZE(dispensable) && excess_of(table); i++)
		widths[dispensable[i]] = 0;
}

static void write_cells(const struct table *table, enum rbp_style style, struct cells cells)
{
	enum column last = table->widths[PEER] ? PEER : OPERATION;

	for (enum column column = 0; column <= last; column++) {
		size_t width = table->widths[column];

		if (!width)
			continue;
		RBP_CLEANUP(rbp_free) char *text = rbp_text_fit(text_at(&cells, column), width);
		int padding = (int)rbp_excess(width, rbp_text_width(text));

		if (column < DEPENDENCY)
			rbp_sheet_styled(table->sheet, style, "%*s%s%*s", padding, "", text, GAP, "");
		else
			rbp_sheet_styled(table->sheet, style, "%s%*s", text, column == last ? 0 : padding + GAP, "");
	}
	fputc('\n', table->sheet->out);
}

/* The caller frees it. */
static char *lead_of(const struct table *table, const struct rbp_call_line *line)
{
	if (!table->has_endpoints)
		return rbp_format("%s", "");
	if (!line->endpoints)
		return rbp_format("no request: ");
	if (line->endpoints > 1)
		return rbp_format("%s endpoints: ", rbp_count_text(line->endpoints).text);
	RBP_CLEANUP(rbp_free)
	char *name =
		rbp_text_fit(rbp_profile_text(table->profile, line->endpoint), table->sheet->width / ENDPOINT_PARTS);

	return rbp_format("%s: ", name);
}

/* One that is too long loses its list of columns first, and then its end. The caller frees it. */
static char *fitted_statement(const char *statement, size_t room)
{
	const char *from = rbp_starts_with(statement, "SELECT ") ? strstr(statement, " FROM ") : NULL;
	bool skips = strlen(statement) > room && from && from - statement > LONGEST_SHOWN_COLUMNS;
	RBP_CLEANUP(rbp_free) char *shorter = rbp_format("%s%s", skips ? "SELECT ..." : "", skips ? from : statement);
	RBP_CLEANUP(rbp_free) char *text = rbp_text_printable(shorter);

	if (rbp_text_width(text) <= room)
		return RBP_TAKE(text);
	return rbp_format("%.*s...", (int)rbp_whole_characters(text, rbp_excess(room, strlen("..."))), text);
}

static void write_statements(const struct table *table, const struct rbp_call_line *line)
{
	const struct rbp_sheet *sheet = table->sheet;

	if (table->options.all) {
		RBP_VEC_EACH(statement, &line->statements) {
			fprintf(sheet->out, "%*s", INDENT, "");
			rbp_sheet_wrap(sheet, INDENT, "%s", rbp_profile_text(table->profile, statement->text));
		}
	} else if (line->statements.count) {
		size_t others = line->statements.count - 1;
		RBP_CLEANUP(rbp_free) char *more = others ? rbp_format(" (%zu more: --all)", others) : NULL;
		RBP_CLEANUP(rbp_free)
		char *text = fitted_statement(rbp_profile_text(table->profile, line->statements.items[0].text),
					      rbp_excess(sheet->width, INDENT + strlen(more ?: "")));

		fprintf(sheet->out, "%*s%s%s\n", INDENT, "", text, more ?: "");
	}
}

void rbp_call_table_write(const struct rbp_sheet *sheet, const struct rbp_profile *profile, const rbp_call_lines *lines,
			  struct rbp_call_table_options options)
{
	struct table table = { .sheet = sheet, .profile = profile, .options = options };

	lay_out(&table, lines);
	write_cells(&table, RBP_BOLD, headings);
	RBP_VEC_EACH(line, lines) {
		RBP_CLEANUP(rbp_free) char *lead = lead_of(&table, line);

		write_cells(&table, RBP_PLAIN, cells_of(profile, line));
		fprintf(sheet->out, "%*s", INDENT, "");
		rbp_line_row_end(sheet, INDENT, lead, profile, line->line);
		write_statements(&table, line);
	}
}
