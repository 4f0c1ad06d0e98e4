/* One cause is one finding: tests of whether an earlier finding has told a line. */
#pragma once
#include "analysis/findings/finding.h"

/* As an N+1, a slow call, the cause of a tail, or the holder of what others waited for. */
bool rbp_line_is_told(const struct rbp_analysis *analysis, const rbp_findings *findings, uint32_t location);
/* Whether any of its frames is at that location's file and line, in a block or not. */
bool rbp_stack_has_line(const struct rbp_profile *profile, uint32_t stack, uint32_t location);
