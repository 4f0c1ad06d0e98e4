#include "ui/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/place.h"
#include "analysis/wording.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/types.h"

#define LEAST_WIDTH 40
#define MOST_WIDTH 1000

struct rbp_sheet rbp_sheet_for(FILE *out)
{
	const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
	int terminal = rbp_terminal_width(fileno(out));
	uint64_t width = terminal ? terminal : RBP_SHEET_PLAIN_WIDTH;

	if (columns)
		rbp_integer_parse(columns, 1, MOST_WIDTH, &width);
	return (struct rbp_sheet){ out, RBP_MAX(width, LEAST_WIDTH),
				   terminal && !(no_colour && *no_colour) && term && strcmp(term, "dumb") != 0 };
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

		if (used > indent && used + length + (clause[length] ? strlen(" \\") : 0) > sheet->width) {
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
	bool fits = *place.file && strlen(lead) + rbp_text_width(shortest) <= spare;
	RBP_CLEANUP(rbp_free) char *where = fits ? rbp_place_text(place.file, place.line, spare - strlen(lead)) : NULL;
	RBP_CLEANUP(rbp_free)
	char *shown = rbp_text_fit(whole, room - (fits ? strlen(lead) + rbp_text_width(where) : 0));

	fprintf(sheet->out, "%s%s%s\n", shown, fits ? lead : "", fits ? where : "");
}

struct rbp_figure rbp_amount_text(const char *unit, double value)
{
	static const struct {
		const char *unit;
		double ns;
	} times[] = { { "nanoseconds", 1 }, { "microseconds", 1e3 }, { "milliseconds", 1e6 }, { "seconds", 1e9 } };
	bool bytes = strcmp(unit, "bytes") == 0;
	double size = fabs(value) / (double)RBP_MAX(rbp_count_parts(unit), 1), ns = 0;
	struct rbp_figure amount, result;

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		ns = strcmp(unit, times[i].unit) == 0 ? times[i].ns : ns;
	/* Past 2^53 the last digits would be made up. */
	if (ns ? size * ns >= 0x1p63 : size > 0x1p53)
		snprintf(amount.text, sizeof(amount.text), "%.2e%s", ns ? size * ns / RBP_SECOND : size,
			 ns	 ? " s"
			 : bytes ? " B"
				 : "");
	else if (ns)
		amount = rbp_duration_text((uint64_t)(size * ns));
	else if (bytes)
		amount = rbp_size_text((uint64_t)size);
	else if (size < 100 && size != round(size))
		snprintf(amount.text, sizeof(amount.text), "%.3g", size);
	else
		amount = rbp_count_text((uint64_t)round(size));
	snprintf(result.text, sizeof(result.text), "%s%.30s", value < 0 ? "-" : "", amount.text);
	return result;
}
