#include "account/periods.h"

#include <string.h>

#include "account/contexts.h"
#include "account/ended.h"
#include "account/pending.h"
#include "account/pools.h"
#include "account/scale.h"
#include "account/thread_labels.h"
#include "account/threads.h"
#include "account/totals.h"

#define TORN_NS RBP_MS

void rbp_account_thread_cut(struct rbp_account *account, const struct rbp_thread *totals, uint64_t cut_ns)
{
	struct thread *thread = rbp_account_thread(account, totals->tid);
	struct rbp_thread whole = *totals;
	uint64_t covered_ns = totals->added_ns;

	/* The thread may have switched while it was copied. Its sums were read last, so they can be ahead. */
	for (int group = 0; group < RBP_GROUPS; group++)
		covered_ns += totals->wall_ns[group];
	if (covered_ns > totals->since_ns + TORN_NS) {
		whole.since_ns = covered_ns;
		whole.offcpu.start_ns = 0;
	}
	rbp_account_close_totals(account, thread, &whole, cut_ns, false);
	thread->cut_ns = cut_ns;
	thread->is_cut = true;
}

/* With a copier, it is the stack that moves: to a new profile. */
static void move_place(struct rbp_account *account, struct place *place, struct rbp_copier *copier)
{
	if (copier) {
		place->stack = rbp_copy_stack(copier, place->stack);
	} else {
		place->thread_label = rbp_thread_label_keep(account, place->thread_label);
		place->context = rbp_context_keep(account, place->context);
	}
}

/* Only a thread that the cut did not reach, having just begun, still has rows. */
static void move_thread(struct rbp_account *account, struct thread *thread, struct rbp_copier *copier)
{
	struct rows rows = { 0 };

	rbp_thread_label_name_rows(account, thread, thread->thread_label);
	for (struct row_cursor at = { .rows = &thread->rows }; rbp_rows_next(&at);) {
		struct row moved = at.row;

		move_place(account, &moved.key.place, copier);
		if (!copier) {
			moved.key.victim = rbp_thread_label_keep(account, moved.key.victim);
			moved.key.victim_context = rbp_context_keep(account, moved.key.victim_context);
		}
		rbp_rows_add(&rows, account->accounting, &moved);
	}
	rbp_rows_clear(&thread->rows);
	thread->rows = rows;
	if (thread->open.offcpu.start_ns)
		move_place(account, &thread->open.place, copier);
	if (thread->wait.end_ns)
		move_place(account, &thread->wait.key.place, copier);
	if (copier)
		thread->gc_stack = rbp_copy_stack(copier, thread->gc_stack);
	else
		thread->thread_label = rbp_thread_label_keep(account, thread->thread_label);
}

struct rbp_account_summary rbp_account_flush(struct rbp_account *account)
{
	if (rbp_table_find(&account->threads, &(uint32_t){ 0 }))
		rbp_account_end_by_rows(account, rbp_account_thread(account, 0));
	rbp_ended_flush(account);
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads) {
		struct thread *thread = entry->thread;

		if (thread->is_cut) {
			rbp_scale_thread(account, thread, NULL);
			rbp_rows_clear(&thread->rows);
			memset(thread->recovered_ns, 0, sizeof(thread->recovered_ns));
			thread->is_cut = false;
		}
	}
	rbp_scale_collections(account);

	struct rbp_account_summary summary = account->summary;

	account->summary = (struct rbp_account_summary){ 0 };
	account->first_gc = account->last_gc;
	account->last_collection = RBP_MAX(account->last_collection, account->last_gc.count);
	account->seen_minor = account->seen_major = account->gc_ticks = 0;
	account->gc_tick_ns = account->seen_tick_ns = account->lost_tick_ns = 0;
	return summary;
}

struct rbp_account_summary rbp_account_cut(struct rbp_account *account)
{
	rbp_account_store_deferred(account, NULL, SIZE_MAX);
	struct rbp_account_summary summary = rbp_account_flush(account);

	rbp_pending_keep(account);
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads)
		move_thread(account, entry->thread, NULL);
	rbp_thread_labels_turn_over(account);
	rbp_contexts_turn_over(account);
	RBP_VEC_FREE(&account->history);
	RBP_TABLE_EACH(struct connection_pool, pool, &account->connection_pools)
		pool->most_waiters = 0;
	account->timeline_rows = account->span_entries = 0;
	return summary;
}

void rbp_account_renew(struct rbp_account *account, struct rbp_copier *copier)
{
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads)
		move_thread(account, entry->thread, copier);
	RBP_TABLE_EACH(struct rbp_suspended_hold, hold, &account->suspended)
		hold->stack = rbp_copy_stack(copier, hold->stack);
	rbp_thread_labels_renew(account, copier);
	rbp_contexts_renew(account, copier);
}

struct rbp_account_summary rbp_account_close(struct rbp_account *account)
{
	while (account->threads.count)
		rbp_account_end_by_rows(account, ((struct thread_entry *)rbp_table_at(&account->threads, 0))->thread);
	rbp_ended_flush(account);
	rbp_scale_collections(account);
	return account->summary;
}
