/* The cells that every table of calls has. */
#pragma once
#include "analysis/call_lines.h"
#include "base/units.h"

/* "1,200", "2.5" or "0.04". */
struct rbp_figure rbp_mean_count_text(double mean);

/* Each of these four is "-" if it has no value. SQLite's calls have no time if no sample hit them. */
struct rbp_figure rbp_call_time_text(const struct rbp_call_line *line);
struct rbp_figure rbp_call_count_text(const struct rbp_call_line *line);
struct rbp_figure rbp_calls_per_request_text(const struct rbp_call_line *line);
struct rbp_figure rbp_call_each_text(const struct rbp_call_line *line);

/* Its operation, or what stands for that. Borrowed, and not yet printable. */
const char *rbp_call_operation(const struct rbp_profile *profile, const struct rbp_call_line *line);
/*
 * "postgres SELECT users", or with no operation "other 10.0.3.7:9092", in at most `room` columns. The dependency gives
 * way to an operation. Printable; the caller frees it.
 */
char *rbp_call_brief_text(const struct rbp_profile *profile, const struct rbp_call_line *line, size_t room);
