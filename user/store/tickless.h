/*
 * A thread that uses little CPU often gets no tick during a short cut, so its CPU time there is [unsampled]. Had the
 * period been recorded in one go, the thread's ticks from the rest of it would have stood for that time. So that
 * cutting does not change a profile, this notes such time, and at the period's end moves it to the thread's sampled
 * stacks.
 */
#pragma once
#include "profile/profile.h"

/* Notes the CPU time of each thread that lived through the cut without a tick. `tickless` may be zeroed. */
void rbp_tickless_note(struct rbp_table *tickless, const struct rbp_profile *cut);
/* Moves that time within the sum of the cuts, and clears the table. No thread's totals change. */
void rbp_tickless_spread(struct rbp_table *tickless, struct rbp_profile *sum);
