/*
 * A thread that uses little CPU often has no tick in a cut, which leaves that time [unsampled]. Had the period not been
 * cut, the thread's other ticks would have stood for it. This gives it to them afterwards.
 */
#pragma once
#include "profile/profile.h"

/* Notes the CPU time of each thread that lived through the cut without a tick. `lulls` may be zeroed. */
void rbp_lulls_note(struct rbp_table *lulls, const struct rbp_profile *cut);
/* Applies them to the sum of the cuts, and clears them. No thread's totals change. */
void rbp_lulls_spread(struct rbp_table *lulls, struct rbp_profile *sum);
