/* Calls in full: for each, a row of figures, and under it the line that makes it and its statements. */
#pragma once
#include "analysis/call_lines.h"
#include "ui/sheet.h"

struct rbp_call_table_options {
	bool is_of_one_request;
	bool all; /* every statement, whole */
};

void rbp_call_table_write(const struct rbp_sheet *sheet, const struct rbp_profile *profile, const rbp_call_lines *lines,
			  struct rbp_call_table_options options);
