/* Spells rows as samples: their labels and their values. */
#pragma once
#include "account/state.h"

/* Adds values to the profile's sample for this row of this thread, which may be NULL. */
void rbp_emit(struct rbp_account *account, const struct thread *thread, const struct row *row,
	      const double values[RBP_VALUES]);
