/* Gives a thread the kernel's totals of its time, to which its rows are later scaled. */
#pragma once
#include "account/state.h"

/* For the period that ends at `end_ns`. `last`: the thread has no more. */
void rbp_account_close_totals(struct rbp_account *account, struct thread *thread, const struct rbp_thread *totals,
			      uint64_t end_ns, bool last);
/* After its last totals: moves the thread among those that have ended. */
void rbp_account_retire(struct rbp_account *account, struct thread *thread);
/* Both, for a thread that has no totals, such as the stand-in for parked ones. The sums of its rows take their place.
 */
void rbp_account_end_by_rows(struct rbp_account *account, struct thread *thread);
