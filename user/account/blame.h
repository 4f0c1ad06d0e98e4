/*
 * Blame answers "who made this thread wait?". Every observation says what its thread holds: the GVL, Mutexes, the VM
 * lock, connections from pools. Those holds are kept for some seconds. When a wait ends, its time is charged to the
 * holds that overlap it and include what it waited for. Holds are samples, so the charges are right on average, and
 * scale.c then scales them to the victim's exact waiting time. A wait for a pool is divided among its connections.
 */
#pragma once
#include "account/state.h"

struct holdings rbp_blame_holdings(struct rbp_account *account, const struct rbp_observation *observation);
bool rbp_blame_holds_any(const struct holdings *holds);
void rbp_blame_note(struct rbp_account *account, struct hold hold);
/* Charges the victim's wait, from `start_ns` to `end_ns` of its open interval, to those who held what it waited for. */
void rbp_blame_wait(struct rbp_account *account, struct thread *victim, enum rbp_state state, uint64_t start_ns,
		    uint64_t end_ns);
void rbp_blame_forget(struct rbp_account *account, uint64_t now);
