/* The evidence of who caused a loss. */
#pragma once
#include "analysis/findings/finding.h"

/* Adds the methods with the largest shares of the tally, each as a culprit and as a detail with this role. */
void rbp_finding_add_culprits(struct rbp_finding *finding, enum rbp_role role, const struct rbp_analysis *analysis,
			      const struct rbp_tally *tally);
