/*
 * Threads that have ended. A thread that used less CPU time than a few ticks has no tick, or one that weighs far more
 * than its clock: scaled one by one, such threads lose most of their stacks. So where there are many, they are summed
 * into pools and scaled together. That also keeps the account from growing with every thread that ever lived.
 */
#pragma once
#include "account/state.h"

void rbp_ended_init(struct rbp_account *account);
/* Takes over the thread. */
void rbp_ended_add(struct rbp_account *account, struct thread *thread);
/* Writes them all to the profile, at the end of a period. */
void rbp_ended_flush(struct rbp_account *account);
void rbp_ended_clear(struct rbp_account *account);
