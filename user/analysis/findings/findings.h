/* Runs every finder of kinds.h. docs/report.md has their rules. */
#pragma once
#include "analysis/findings/finding.h"

/* A row of the table in kinds.h. */
struct rbp_finding_schema {
	const char *name;
	enum rbp_type_id flame_type;
	enum rbp_state flame_state;
};

extern const struct rbp_finding_schema rbp_finding_schemas[RBP_FINDING_KINDS];

/* The most time lost first. The caller frees them, before the analysis that they borrow from. */
rbp_findings rbp_findings_of(const struct rbp_analysis *analysis);
