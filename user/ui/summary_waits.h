/* The summary's table of where busy threads slept or were blocked, which a table of CPU time cannot show. */
#pragma once
#include <jansson.h>

#include "ui/sheet.h"

void rbp_summary_write_waits(const struct rbp_sheet *sheet, const json_t *summary, bool all);
