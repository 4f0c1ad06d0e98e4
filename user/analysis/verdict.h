/* What a summary says when it has no findings. */
#pragma once
#include "analysis/analysis.h"

/* Printable, for the caller to free. NULL where no thread's time is left to judge, as of blame alone. */
char *rbp_verdict_without_findings(const struct rbp_analysis *analysis);
