/* Text for a terminal or a pipe: wrapped to its width, and in colour only where that is welcome. */
#pragma once
#include "base/units.h"
#include "base/util.h"

#define RBP_SHEET_PLAIN_WIDTH 100

enum rbp_style {
	RBP_PLAIN,
	RBP_BOLD,
	RBP_RED,
	RBP_GREEN
};

struct rbp_sheet {
	FILE *out;
	size_t width;
	bool colour;
};

/* Follows the terminal's size, COLUMNS, NO_COLOR and TERM. */
struct rbp_sheet rbp_sheet_for(FILE *out);
/* Prints the text as it is, so it must be printable. */
void rbp_sheet_styled(const struct rbp_sheet *sheet, enum rbp_style style, const char *format, ...) RBP_PRINTF(3, 4);
/* Ends a line that has `indent` columns so far. The text is made printable, and wraps to the same indent. */
void rbp_sheet_wrap(const struct rbp_sheet *sheet, size_t indent, const char *format, ...) RBP_PRINTF(3, 4);
/* Like that, but broken only before an option and with a backslash, so that it can be pasted. */
void rbp_sheet_command(const struct rbp_sheet *sheet, size_t indent, const char *command);
/* The text, printable and cut or padded to the width. */
void rbp_sheet_cell(const struct rbp_sheet *sheet, enum rbp_style style, const char *text, size_t width);

struct rbp_sheet_place {
	const char *file;
	int64_t line;
	const char *lead; /* such as "from ", or NULL */
};

/* Ends a line that has `used` columns so far with a method's name and, room allowing, its place. */
void rbp_sheet_method(const struct rbp_sheet *sheet, size_t used, const char *name, struct rbp_sheet_place place);
