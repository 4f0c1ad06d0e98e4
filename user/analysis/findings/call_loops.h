/* One loop is one cause, however many of its lines make calls. A loss that is joined to another stays where it is. */
#pragma once
#include "analysis/findings/call_losses.h"

/* Adds a transaction for each item to the loss of the statements in it, and sets its own `ns` to 0. */
void rbp_join_transactions(const struct rbp_profile *profile, rbp_call_losses *losses);
/* Sorts them, and returns a loss for each loop: that of its costliest line, with the others added. It borrows those. */
rbp_call_losses rbp_join_loops(const struct rbp_profile *profile, rbp_call_losses *losses);
