/* From an observation to the place of its rows: a stack, a thread label, a state and a context. */
#pragma once
#include "account/state.h"

struct place rbp_account_place(struct rbp_account *account, struct thread *thread,
			       const struct rbp_observation *observation, enum rbp_state state);
