#include "account/threads.h"

#include "account/contexts.h"

/* Rows come one at a time, when the caches are cold. They cost less in a batch. */
#define MAX_QUEUED 2048

struct thread *rbp_account_thread(struct rbp_account *account, uint32_t tid)
{
	struct thread_entry *entry = rbp_table_get(&account->threads, &tid, NULL);

	if (!entry->thread) {
		entry->thread = rbp_alloc(1, sizeof(*entry->thread));
		entry->thread->tid = tid;
	}
	return entry->thread;
}

void rbp_account_free_thread(struct thread *thread)
{
	rbp_rows_clear(&thread->unnamed_rows);
	rbp_rows_clear(&thread->rows);
	free(thread);
}

void rbp_account_empty_queue(struct rbp_account *account)
{
	RBP_VEC_EACH(queued, &account->queued)
		rbp_rows_add(&rbp_account_thread(account->unsaved, queued->tid)->rows, account->unsaved->accounting,
			     &queued->row);
	account->queued.count = 0;
}

/* A row of time off CPU is for the time from `start_ns` to `end_ns`. */
static void queue_unsaved(struct rbp_account *account, const struct thread *thread, struct row row, uint64_t start_ns,
			  uint64_t end_ns)
{
	/* An interval that was open at the last checkpoint has been saved up to there. */
	if (row.key.kind == ROW_TIME && start_ns && start_ns < end_ns && start_ns < thread->checkpoint_ns)
		row.weight_ns *= (double)rbp_excess(end_ns, thread->checkpoint_ns) / (double)(end_ns - start_ns);
	RBP_VEC_PUSH(&account->queued, { row, thread->tid });
	if (account->queued.count == MAX_QUEUED)
		rbp_account_empty_queue(account);
}

void rbp_account_add_row(struct rbp_account *account, struct thread *thread, struct row_key key, double weight_ns,
			 uint64_t count, uint64_t end_ns)
{
	struct rbp_accounting *accounting = account->accounting;
	uint64_t start_ns = key.time_ns, timeline_rows = accounting->timeline_rows,
		 span_entries = accounting->span_entries;

	if (!has_timeline_room(account))
		key.time_ns = 0;
	key.in_span =
		rbp_context_has_root(account, key.place.context) || rbp_context_has_root(account, key.victim_context);
	struct row row = { .key = key,
			   .weight_ns = weight_ns,
			   .count = count,
			   .end_ns = accounting->timeline ? end_ns + accounting->wall_offset_ns : 0 };

	rbp_rows_add(thread->is_unnamed ? &thread->unnamed_rows : &thread->rows, accounting, &row);
	account->timeline_rows += rbp_excess(accounting->timeline_rows, timeline_rows);
	account->span_entries += rbp_excess(accounting->span_entries, span_entries);
	if (account->unsaved)
		queue_unsaved(account, thread, row, start_ns, end_ns);
}
