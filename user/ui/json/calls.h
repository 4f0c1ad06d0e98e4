/* Calls to dependencies as JSON. docs/report.md lists the keys, which programs rely on. The caller owns each result. */
#pragma once
#include <jansson.h>

#include "analysis/call_lines.h"
#include "analysis/dependencies.h"

json_t *rbp_calls_json(const struct rbp_analysis *analysis);
json_t *rbp_kept_calls_json(const struct rbp_profile *profile, const rbp_call_lines *lines);
/* Has a key for each dependency that was called. Null unless `is_known`. */
json_t *rbp_dependencies_json(const struct rbp_dependency_totals *totals, bool is_known);
