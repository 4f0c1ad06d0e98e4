/* Time on CPU, and the starts of collections. */
#include "account/blame.h"
#include "account/offcpu.h"
#include "account/places.h"
#include "account/threads.h"

static void count_tick(struct rbp_account *account, double period, bool collecting)
{
	for (; account; account = account->unsaved) {
		account->seen_tick_ns += period;
		account->gc_tick_ns += collecting ? period : 0;
		account->gc_ticks += collecting;
	}
}

void rbp_account_tick(struct rbp_account *account, const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	struct thread *thread = rbp_account_thread(account, record->header.tid);
	struct place place = rbp_account_place(account, thread, observation, RBP_RUNNING);
	uint64_t now = record->header.time_ns;
	double period = (double)record->period_ns;

	rbp_offcpu_drop(account, thread);
	rbp_account_add_row(account, thread, (struct row_key){ .place = place, .group = RBP_RUNNING, .time_ns = now },
			    period, 1, now);
	rbp_blame_note(account, (struct hold){ .start_ns = now,
					       .end_ns = now,
					       .weight = period,
					       .holds = rbp_blame_holdings(account, observation),
					       .place = place });
	account->accounting->ticks++;
	account->accounting->cpu_ns += record->period_ns;
	count_tick(account, period, place.state == RBP_GC);
}

void rbp_account_collection(struct rbp_account *account, const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	struct thread *thread = rbp_account_thread(account, record->header.tid);
	uint64_t now = record->header.time_ns;

	/* The probed instruction may also be reached by a path that starts no collection. */
	if (!record->gc.flags || record->gc.count <= account->last_collection)
		return;
	account->last_collection = record->gc.count;
	for (struct rbp_account *each = account; each; each = each->unsaved)
		*(record->gc.info & RBP_GC_MAJOR_MASK ? &each->seen_major : &each->seen_minor) += 1;

	struct row_key key = { .place = rbp_account_place(account, thread, observation, RBP_RUNNING),
			       .kind = ROW_COLLECTION,
			       .time_ns = now };
	rbp_account_add_row(account, thread, key, 0, 1, now);
}
