/* An application's line at the end of a table's row, shortened to fit. */
#pragma once
#include "analysis/app_line.h"
#include "ui/sheet.h"

/* As much of it as fits in so many columns, printable. The caller frees it. */
char *rbp_line_row_text(const struct rbp_profile *profile, struct rbp_app_line line, size_t room);
/* Ends a row that has `used` columns so far with `lead`, which must be printable, and the line. */
void rbp_line_row_end(const struct rbp_sheet *sheet, size_t used, const char *lead, const struct rbp_profile *profile,
		      struct rbp_app_line line);
