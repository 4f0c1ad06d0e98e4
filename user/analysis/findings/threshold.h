/* Whether a loss of time is large enough to be a finding. */
#pragma once
#include "analysis/analysis.h"

/* No loss below this is worth a word, however short the recording. */
#define RBP_LEAST_LOSS_NS (100 * (int64_t)RBP_MS)

/* In percent. A loss must be large against the recording's length, and against all the work or one endpoint's. */
struct rbp_threshold {
	double of_duration, of_all_work, of_endpoint;
	bool against_cpu; /* work is time on a CPU, rather than busy time */
	double chance; /* the part of a loss, from 0 to 1, that may have fallen on one endpoint by chance */
};

/* Only `share` of each loss counts, from 0 to 1. */
bool rbp_losses_are_notable(const struct rbp_analysis *analysis, const struct rbp_tally *losses, double share,
			    const struct rbp_threshold *threshold);
/* The test against the recording's length alone. */
bool rbp_loss_is_long(const struct rbp_analysis *analysis, double lost_ns, double percent_of_duration);
