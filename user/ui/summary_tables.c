#include "ui/summary_tables.h"

#include <string.h>

#include "analysis/finding.h"
#include "base/text.h"
#include "ui/method_row.h"

#define PARTY_ROWS 8
#define METHOD_ROWS 10
#define METHOD_ROWS_BESIDE_FINDINGS 5
#define SITE_ROWS 3
#define CLASSES_LISTED 5
#define CELL_WIDTH 7
#define LEAST_NAME_WIDTH 20
#define LEAST_PERCENT 0.1
#define LEAST_STACKLESS_PERCENT 1 /* of the busy time; nearly every recording has a little */

struct row {
	const char *name;
	int64_t busy_ns, states[RBP_STATES];
};

struct grid {
	RBP_VEC(struct row) rows;
	bool shown[RBP_STATES];
	size_t name_width;
	int decimals;
};

static void add_to_row(struct row *row, const json_t *party)
{
	rbp_value_add(&row->busy_ns, rbp_json_number(party, "busy_ns"));
	for (int state = 0; state < RBP_STATES; state++)
		rbp_value_add(&row->states[state],
			      rbp_json_number(json_object_get(party, "states"), rbp_state_names[state]));
}

/* Gives the first `most` of the named parties that are worth it a row each, and sums the others. */
static size_t add_rows(struct grid *grid, const json_t *parties, size_t most, int64_t least_ns, struct row *rest)
{
	size_t i, left_out = 0;
	json_t *party;

	json_array_foreach(parties, i, party)
	{
		struct row row = { .name = json_string_value(json_object_get(party, "name")) };
		bool own = row.name && most && rbp_json_number(party, "busy_ns") >= least_ns;

		if (row.name)
			add_to_row(own ? &row : rest, party);
		if (own)
			RBP_VEC_PUSH(&grid->rows, row);
		most -= own;
		left_out += row.name && !own;
	}
	return left_out;
}

/* On a narrow terminal the states with the least time give way. */
static void lay_out(struct grid *grid, const json_t *threads, size_t width)
{
	int64_t sums[RBP_STATES];
	size_t used = CELL_WIDTH + 1;

	grid->name_width = LEAST_NAME_WIDTH;
	RBP_VEC_EACH(row, &grid->rows) {
		RBP_CLEANUP(rbp_free) char *name = rbp_text_printable(row->name);

		grid->name_width = RBP_MAX(grid->name_width, rbp_text_width(name));
	}
	for (int state = 0; state < RBP_STATES; state++)
		sums[state] = rbp_json_number(json_object_get(threads, "states"), rbp_state_names[state]);
	while (used + CELL_WIDTH + LEAST_NAME_WIDTH <= width) {
		int largest = 0;

		for (int state = 1; state < RBP_STATES; state++)
			largest = sums[state] > sums[largest] ? state : largest;
		if (rbp_percent(sums[largest], rbp_json_number(threads, "busy_ns")) < LEAST_PERCENT)
			break;
		grid->shown[largest] = true;
		sums[largest] = 0;
		used += CELL_WIDTH;
	}
	grid->name_width = RBP_MIN(grid->name_width, width - used);
	double seconds = (double)rbp_json_number(threads, "busy_ns") / RBP_SECOND;
	grid->decimals = seconds < 1 ? 3 : seconds < 30 ? 2 : seconds < 3000 ? 1 : 0;
}

static void write_seconds(const struct rbp_sheet *sheet, const struct grid *grid, int64_t ns)
{
	RBP_CLEANUP(rbp_free) char *text = rbp_format("%.*f", grid->decimals, (double)ns / RBP_SECOND);

	fprintf(sheet->out, " %*s", CELL_WIDTH - 1, text[strspn(text, "0.")] ? text : "-");
}

static void write_grid(const struct rbp_sheet *sheet, const struct grid *grid, const char *heading)
{
	static const char *const columns[RBP_STATES] = { "cpu", "gc",	 "runq", "gvl",	 "lock",
							 "io",	"sleep", "wait", "stop", "other" };

	fputc('\n', sheet->out);
	rbp_sheet_cell(sheet, RBP_BOLD, heading, grid->name_width);
	rbp_sheet_styled(sheet, RBP_BOLD, " %*s", CELL_WIDTH, "busy s");
	for (int state = 0; state < RBP_STATES; state++)
		if (grid->shown[state])
			rbp_sheet_styled(sheet, RBP_BOLD, "%*s", CELL_WIDTH, columns[state]);
	RBP_VEC_EACH(row, &grid->rows) {
		fputc('\n', sheet->out);
		rbp_sheet_cell(sheet, RBP_PLAIN, row->name, grid->name_width);
		fputc(' ', sheet->out);
		write_seconds(sheet, grid, row->busy_ns);
		for (int state = 0; state < RBP_STATES; state++)
			if (grid->shown[state])
				write_seconds(sheet, grid, row->states[state]);
	}
	fputc('\n', sheet->out);
}

void rbp_summary_write_parties(const struct rbp_sheet *sheet, const json_t *summary, bool all)
{
	const json_t *endpoints = json_object_get(summary, "endpoints"),
		     *others = json_object_get(summary, "other_threads");
	const json_t *threads = json_object_get(summary, "threads");
	bool serving = json_array_size(endpoints);
	struct row rest = { 0 }, outside = { .name = "outside actions" }, other = { .name = "other threads" };
	struct row stackless = { .name = "no stack" };
	struct grid grid = { 0 };
	json_t *party;
	size_t i;

	if (!serving && json_array_size(others) < 2 - (size_t)all)
		return;
	size_t left_out = add_rows(&grid, serving ? endpoints : others, all ? SIZE_MAX : PARTY_ROWS,
				   all || serving ? 0 : rbp_json_number(threads, "busy_ns") / 1000, &rest);
	RBP_CLEANUP(rbp_free) char *more = rbp_format("%zu more (--all)", left_out);
	rest.name = more;
	if (left_out)
		RBP_VEC_PUSH(&grid.rows, rest);
	json_array_foreach(endpoints, i, party) if (json_is_null(json_object_get(party, "name")))
		add_to_row(&outside, party);
	if (outside.busy_ns)
		RBP_VEC_PUSH(&grid.rows, outside);
	add_to_row(&stackless, json_object_get(summary, "stackless"));
	if (stackless.busy_ns &&
	    (all || rbp_percent(stackless.busy_ns, rbp_json_number(threads, "busy_ns")) >= LEAST_STACKLESS_PERCENT))
		RBP_VEC_PUSH(&grid.rows, stackless);
	if (serving && add_rows(&grid, others, all ? SIZE_MAX : 0, 0, &other))
		RBP_VEC_PUSH(&grid.rows, other);
	lay_out(&grid, threads, sheet->width);
	write_grid(sheet, &grid, serving ? "endpoint" : "thread");
	RBP_VEC_FREE(&grid.rows);
}

/* One for each row. The caller frees them. */
static struct rbp_namesake *codes_of(const json_t *rows)
{
	struct rbp_namesake *codes = rbp_alloc(json_array_size(rows), sizeof(*codes));
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) codes[i] = (struct rbp_namesake){ .name = rbp_json_text(row, "name"),
									   .file = rbp_json_text(row, "file"),
									   .line = rbp_json_number(row, "line") };
	rbp_namesakes_find(codes, json_array_size(rows));
	return codes;
}

/* A C method has no line to go and look at, so it gets its main caller's. */
static void write_location(const struct rbp_sheet *sheet, const json_t *row, const struct rbp_namesake *code,
			   size_t used)
{
	const json_t *caller = json_object_get(row, "caller");
	double percent = rbp_percent(rbp_json_number(caller, "self"), rbp_json_number(row, "self"));

	if (percent <= 50 || code->line)
		rbp_method_row_end(sheet, used, code);
	else
		rbp_sheet_method(sheet, used, code->name,
				 (struct rbp_sheet_place){ rbp_json_text(caller, "file"),
							   rbp_json_number(caller, "line"),
							   percent < 95 ? "mostly from " : "from " });
}

void rbp_summary_write_methods(const struct rbp_sheet *sheet, const json_t *summary, bool all)
{
	const json_t *methods = json_object_get(summary, "methods"), *rows = json_object_get(methods, "rows");
	size_t most = json_array_size(json_object_get(summary, "findings")) && !*rbp_json_text(summary, "filter") &&
				      strcmp(rbp_json_text(methods, "type"), "cpu") == 0
			      ? METHOD_ROWS_BESIDE_FINDINGS
			      : METHOD_ROWS;
	RBP_CLEANUP(rbp_free) char *type = rbp_text_fit(rbp_json_text(methods, "type"), 17);
	RBP_CLEANUP(rbp_free) struct rbp_namesake *codes = codes_of(rows);
	int64_t total = rbp_json_number(methods, "total");
	int width = (int)RBP_MAX(rbp_text_width(type),
				 strlen(rbp_amount_text(rbp_json_text(methods, "unit"), (double)total).text));
	json_t *row;
	size_t i;

	if (!json_array_size(rows)) {
		fputc('\n', sheet->out);
		rbp_sheet_wrap(sheet, 0, "No samples have any %s.", type);
		return;
	}
	width = RBP_MIN(RBP_MAX(width, 8), 17);
	rbp_sheet_styled(sheet, RBP_BOLD, "\n%*s %6s %6s  %s", width, type, "self", "total", "method");
	fputc('\n', sheet->out);
	json_array_foreach(rows, i, row)
	{
		int64_t self = rbp_json_number(row, "self");

		if (!all && i && (i == most || rbp_percent(self, total) < LEAST_PERCENT))
			break;
		fprintf(sheet->out, "%*s %5.1f%% %5.1f%%  ", width,
			rbp_amount_text(rbp_json_text(methods, "unit"), (double)self).text, rbp_percent(self, total),
			rbp_percent(rbp_json_number(row, "total"), total));
		write_location(sheet, row, &codes[i], width + strlen(" 100.0% 100.0%  "));
	}
}

/* As many as fit on one line, unless all are asked for. */
static void write_classes(const struct rbp_sheet *sheet, const char *heading, const json_t *classes, bool all)
{
	RBP_CLEANUP(rbp_free) char *line = rbp_format("%s", heading);

	for (size_t i = 0; rbp_json_number(json_array_get(classes, i), "objects"); i++) {
		RBP_CLEANUP(rbp_free) char *name = rbp_name_text(rbp_json_text(json_array_get(classes, i), "name"));
		RBP_CLEANUP(rbp_free)
		char *longer = rbp_format("%s%s %s %s", line, i ? "," : "", name,
					  rbp_count_text(rbp_json_number(json_array_get(classes, i), "objects")).text);

		if (!all && i && (i == CLASSES_LISTED || rbp_text_width(longer) + 2 > sheet->width))
			break;
		free(line);
		line = RBP_TAKE(longer);
	}
	if (rbp_json_number(json_array_get(classes, 0), "objects")) {
		fputs("  ", sheet->out);
		rbp_sheet_wrap(sheet, 2, "%s", line);
	}
}

static void write_totals(const struct rbp_sheet *sheet, const char *heading, const json_t *totals, bool all)
{
	const json_t *sites = json_object_get(totals, "sites");
	RBP_CLEANUP(rbp_free) struct rbp_namesake *codes = codes_of(sites);

	if (!json_is_object(totals))
		return;
	rbp_sheet_styled(sheet, RBP_BOLD, "%s ", heading);
	rbp_sheet_wrap(sheet, strlen(heading) + 1, "%s objects, %s",
		       rbp_count_text(rbp_json_number(totals, "objects")).text,
		       rbp_size_text(rbp_json_number(totals, "bytes")).text);
	for (size_t i = 0; i < RBP_MIN(json_array_size(sites), all ? SIZE_MAX : SITE_ROWS); i++) {
		const json_t *site = json_array_get(sites, i);
		int used = fprintf(sheet->out, "%13s %8s  ", rbp_count_text(rbp_json_number(site, "objects")).text,
				   rbp_size_text(rbp_json_number(site, "bytes")).text);

		write_location(sheet, site, &codes[i], RBP_MIN(RBP_MAX(used, 0), 30));
	}
	write_classes(sheet, "By class:", json_object_get(totals, "classes"), all);
}

void rbp_summary_write_memory(const struct rbp_sheet *sheet, const json_t *summary, bool all)
{
	const json_t *memory = json_object_get(summary, "memory");

	if (!json_is_object(memory))
		return;
	fputc('\n', sheet->out);
	write_totals(sheet, "Allocated", json_object_get(memory, "allocated"), all);
	write_totals(sheet, "Still alive", json_object_get(memory, "live"), all);
	write_classes(sheet, "Old objects gained:", json_object_get(memory, "grown_classes"), all);
	if (json_is_object(json_object_get(memory, "live")) && !json_array_size(json_object_get(memory, "growing")))
		fputs(json_is_true(json_object_get(memory, "too_few_collections"))
			      ? "  Too few collections to judge growth.\n"
			      : "  No site grew steadily.\n",
		      sheet->out);
}
