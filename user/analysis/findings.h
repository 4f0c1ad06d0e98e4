/* Judges whether time lost to locks, the GVL, the collector or a lack of cores is worth the user's attention. */
#pragma once
#include <jansson.h>

#include "analysis/evidence.h"
#include "analysis/responsible.h"

/* An array of findings, the most time lost first. docs/report.md has the thresholds. */
json_t *rbp_findings_json(const struct rbp_breakdown *breakdown, const struct rbp_evidence *evidence);
