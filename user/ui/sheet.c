#include "ui/sheet.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/place.h"
#include "analysis/wording.h"
#include "base/log.h"
#include "base/text.h"

#define LEAST_WIDTH 40
#define MOST_WIDTH 1000

static bool wants_colour(void)
{
	const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");

	return !(no_colour && *no_colour) && term && strcmp(term, "dumb") != 0;
}

struct rbp_sheet rbp_sheet_for(FILE *out)
{
	const char *columns = getenv("COLUMNS");
	int terminal = rbp_terminal_width(fileno(out));
	uint64_t width = terminal ? terminal : RBP_SHEET_PLAIN_WIDTH;

	if (columns)
		rbp_integer_parse(columns, 1, MOST_WIDTH, &width);
	return (struct rbp_sheet){ .out = out,
				   .width = RBP_MAX(width, LEAST_WIDTH),
				   .colour = terminal && wants_colour() };
}

void rbp_sheet_styled(const struct rbp_sheet *sheet, enum rbp_style style, const char *format, ...)
{
	static const char *const codes[] = {
		[RBP_BOLD] = "\033[1m", [RBP_RED] = "\033[1;31m", [RBP_GREEN] = "\033[32m"
	};
	bool styled = sheet->colour && style != RBP_PLAIN;
	va_list arguments;

	fputs(styled ? codes[style] : "", sheet->out);
	va_start(arguments, format);
	vfprintf(sheet->out, format, arguments);
	va_end(arguments);
	fputs(styled ? "\033[0m" : "", sheet->out);
}

void rbp_sheet_wrap(const struct rbp_sheet *sheet, size_t indent, const char *format, ...)
{
	size_t room = sheet->width - indent, used = 0;
	va_list arguments;

	va_start(arguments, format);
	RBP_CLEANUP(rbp_free) char *text = rbp_sentence_new(format, arguments);
	va_end(arguments);
	for (char *rest = text, *word; (word = strsep(&rest, " "));) {
		RBP_CLEANUP(rbp_free) char *shown = rbp_text_fit(word, room);
		size_t width = rbp_text_width(shown);

		if (used && used + 1 + width > room) {
			fprintf(sheet->out, "\n%*s", (int)indent, "");
			used = 0;
		}
		fprintf(sheet->out, "%s%s", used ? " " : "", shown);
		used += (used != 0) + width;
	}
	fputc('\n', sheet->out);
}

/* Up to the next space that is outside quotes and before an option. */
static size_t clause_length(const char *command)
{
	bool quoted = false;
	size_t length = 1;

	for (; command[length] && (quoted || !rbp_starts_with(command + length, " -")); length++) {
		if (!quoted && command[length] == '\\' && command[length + 1])
			length++;
		else if (command[length] == '\'')
			quoted = !quoted;
	}
	return length;
}

void rbp_sheet_command(const struct rbp_sheet *sheet, size_t indent, const char *command)
{
	RBP_CLEANUP(rbp_free) char *printable = rbp_text_printable(command);
	size_t used = indent;

	for (const char *clause = printable; *clause;) {
		size_t length = clause_length(clause);
		size_t backslash = clause[length] ? strlen(" \\") : 0; /* in case the next does not fit */

		if (used > indent && used + length + backslash > sheet->width) {
			fputs(" \\\n ", sheet->out);
			used = 1;
		}
		rbp_sheet_styled(sheet, RBP_BOLD, "%.*s", (int)length, clause);
		used += length;
		clause += length;
	}
	fputc('\n', sheet->out);
}

void rbp_sheet_cell(const struct rbp_sheet *sheet, enum rbp_style style, const char *text, size_t width)
{
	RBP_CLEANUP(rbp_free) char *shown = rbp_text_fit(text, width);

	rbp_sheet_styled(sheet, style, "%s%*s", shown, (int)rbp_excess(width, rbp_text_width(shown)), "");
}

/* The name matters more, but a long one gives way to a place that fits in a third of the room. */
void rbp_sheet_method(const struct rbp_sheet *sheet, size_t used, const char *name, struct rbp_sheet_place place)
{
	RBP_CLEANUP(rbp_free) char *whole = rbp_text_printable(name);
	RBP_CLEANUP(rbp_free) char *lead = rbp_format("  %s", place.lead ? place.lead : "");
	size_t room = sheet->width - used, spare = RBP_MAX(rbp_excess(room, rbp_text_width(whole)), room / 3);
	RBP_CLEANUP(rbp_free) char *shortest = rbp_shortest_place_text(place.file, place.line);
	RBP_CLEANUP(rbp_free) char *ending = rbp_format("%s", "");

	if (*place.file && strlen(lead) + rbp_text_width(shortest) <= spare) {
		RBP_CLEANUP(rbp_free) char *where = rbp_place_text(place.file, place.line, spare - strlen(lead));

		rbp_sentence_add(&ending, "%s%s", lead, where);
	}
	RBP_CLEANUP(rbp_free) char *shown = rbp_text_fit(whole, room - rbp_text_width(ending));

	fprintf(sheet->out, "%s%s\n", shown, ending);
}
