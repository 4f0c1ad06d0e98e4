/* What the findings on threads that wait for each other have in common. */
#pragma once
#include "analysis/findings/finding.h"

/* Adds the culprits of the blame, or says that a filter has left too little of it to explain the waits. */
void rbp_finding_add_holders(struct rbp_finding *finding, const struct rbp_analysis *analysis,
			     const struct rbp_tally *waits, const struct rbp_tally *blame);
