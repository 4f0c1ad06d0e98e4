/* The evidence of who suffered a loss. */
#pragma once
#include "analysis/findings/finding.h"

/* Adds every group of the tally as a victim, and details on those that lost the most. */
void rbp_finding_add_victims(struct rbp_finding *finding, const struct rbp_analysis *analysis,
			     const struct rbp_tally *losses);
/* A thread that is held up in `state` keeps the GVL. Adds a detail on what others lost to that, if it is notable. */
void rbp_finding_add_gvl_victims(struct rbp_finding *finding, const struct rbp_analysis *analysis,
				 enum rbp_state state);
