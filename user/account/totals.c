#include "account/totals.h"

#include <string.h>

#include "account/ended.h"
#include "account/offcpu.h"
#include "account/thread_labels.h"
#include "account/threads.h"
#include "profile/names.h"

/*
 * An interval that was open at the last cut can turn out to belong in another group. Its time is not counted again
 * there: the group that it moved to is at least as long as what is owed.
 */
static void subtract_wall(__u64 *wall_ns, const __u64 *at_cut_ns)
{
	uint64_t owed = 0;

	for (int group = 0; group < RBP_GROUPS; group++) {
		owed += rbp_excess(at_cut_ns[group], wall_ns[group]);
		wall_ns[group] = rbp_excess(wall_ns[group], at_cut_ns[group]);
	}
	for (int round = 0; owed && round < RBP_GROUPS; round++) {
		int longest = 0;

		for (int group = 1; group < RBP_GROUPS; group++)
			longest = wall_ns[group] > wall_ns[longest] ? group : longest;
		uint64_t paid = RBP_MIN(owed, wall_ns[longest]);

		wall_ns[longest] -= paid;
		owed -= paid;
	}
}

/* The kernel's totals only grow, so a period has the difference between two readings of them. */
static void subtract_last_cut(struct thread *thread)
{
	struct rbp_thread *totals = &thread->totals, at_cut = thread->at_cut;

	totals->cpu_ns = RBP_MAX(totals->cpu_ns, at_cut.cpu_ns);
	thread->at_cut = *totals;
	totals->cpu_base_ns = RBP_MAX(totals->cpu_base_ns, at_cut.cpu_ns);
	subtract_wall(totals->wall_ns, at_cut.wall_ns);
	for (int group = 0; group < RBP_GROUPS; group++)
		totals->lost_ns[group] = rbp_excess(totals->lost_ns[group], at_cut.lost_ns[group]);
	for (int i = 0; i < RBP_WAIT_BUCKETS; i++)
		totals->gvl_waits[i] = rbp_excess(totals->gvl_waits[i], at_cut.gvl_waits[i]);
	totals->early_ticks_ns -= at_cut.early_ticks_ns;
	totals->lost_ticks -= at_cut.lost_ticks;
}

void rbp_account_close_totals(struct rbp_account *account, struct thread *thread, const struct rbp_thread *totals,
			      uint64_t end_ns, bool last)
{
	thread->totals = *totals;
	thread->is_timer |= totals->pointer && totals->pointer == account->timer_pointer;
	thread->is_timer &= !thread->thread_label;
	if (thread->is_timer)
		strcpy(thread->totals.comm, RBP_TIMER_THREAD);
	thread->end_wall_ns = end_ns + account->accounting->wall_offset_ns;
	rbp_offcpu_finish(account, thread, end_ns, last);
	rbp_account_store_deferred(account, thread, 0);
	rbp_thread_label_name_rows(account, thread, thread->thread_label);
	subtract_last_cut(thread);
	account->lost_tick_ns += (double)thread->totals.lost_ns[RBP_RUNNING];
}

void rbp_account_retire(struct rbp_account *account, struct thread *thread)
{
	rbp_table_remove(&account->threads, &thread->tid);
	rbp_ended_add(account, thread);
}

void rbp_account_end_by_rows(struct rbp_account *account, struct thread *thread)
{
	struct rbp_thread totals = thread->at_cut;

	rbp_account_store_deferred(account, thread, 0);
	rbp_thread_label_name_rows(account, thread, thread->thread_label);
	for (struct row_cursor at = { .rows = &thread->rows }; rbp_rows_next(&at);) {
		const struct row *row = &at.row;
		uint64_t weight_ns = row->key.kind == ROW_TIME ? (uint64_t)row->weight_ns : 0;

		totals.wall_ns[row->key.group] += weight_ns;
		totals.cpu_ns += row->key.group == RBP_RUNNING ? weight_ns : 0;
	}
	totals.tid = thread->tid;
	totals.offcpu.start_ns = 0;
	totals.since_ns = account->polled_ns;
	rbp_account_close_totals(account, thread, &totals, totals.since_ns, true);
	rbp_account_retire(account, thread);
}
