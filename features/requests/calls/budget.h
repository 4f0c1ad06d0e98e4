/* Holds the cost of counting calls to a share of the cost limit. A lower sampling rate would do nothing about it. */
#pragma once
#include "features/requests/calls/state.h"

void rbp_budget_note_call(struct rbp_calls *calls, const struct rbp_call_record *record);
void rbp_budget_note_walk(struct rbp_calls *calls);
/* May change the VM's generation. */
void rbp_budget_review(struct rbp_calls *calls, uint64_t now);
