/* All that the file of a subject needs to make its findings, and the declaration of each finder in kinds.h. */
#pragma once
#include "analysis/findings/culprits.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/threshold.h"
#include "analysis/findings/victims.h"
#include "analysis/percent.h"
#include "analysis/wording.h"
#include "base/units.h"

typedef void rbp_finder(const struct rbp_analysis *analysis, rbp_findings *findings);

#define RBP_FINDER_DECLARATION(kind, name, finder, ...) rbp_finder finder;
RBP_FINDING_TABLE(RBP_FINDER_DECLARATION)
