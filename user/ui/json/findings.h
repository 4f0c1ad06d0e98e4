/* Findings as JSON, for `-f json` and for the page. It is the same for every kind. */
#pragma once
#include <jansson.h>

#include "analysis/summary.h"

/* An array, for the caller to own. */
json_t *rbp_findings_json(const struct rbp_summary *summary);
