/*
 * Intervals off CPU. One that a poll found under way is `polled`: every interval that long gets a stack, so each stands
 * for itself. The rest were walked by chance, and each stands for `scale` like it.
 */
#pragma once
#include "account/state.h"

void rbp_offcpu_drop(struct rbp_account *account, struct thread *thread);
/* Charges the interval that the thread's totals leave open, and adds it to them. Unless `last`, it stays open. */
void rbp_offcpu_finish(struct rbp_account *account, struct thread *thread, uint64_t end_ns, bool last);
