/*
 * Samples only estimate where time went, but the kernel knows exactly how much a thread spent in each state. So the
 * rows of each state are multiplied by the factor that makes them add up to that total. What they cannot answer for,
 * even at RBP_MAX_SCALE_UP, goes to [lost] or [unsampled].
 */
#pragma once
#include "account/state.h"

/* `names` may be NULL. Else it has struct name_share, among which the time of no known Ruby thread is divided. */
void rbp_scale_thread(struct rbp_account *account, const struct thread *thread, const struct rbp_table *names);
void rbp_scale_collections(struct rbp_account *account);
