/*
 * Saving as a recording goes. Scaling the whole account for each checkpoint would cost more each time, and cutting it
 * would scale each few seconds apart, which leaves more [unsampled]. So a second account gets a copy of each row, and
 * that one is scaled and emptied. It names things by the first account's thread labels and contexts.
 */
#pragma once
#include "account/state.h"

void rbp_unsaved_end_thread(struct rbp_account *account, const struct rbp_thread *totals, uint64_t end_ns);
