#include "account/threads.h"

#include "account/contexts.h"

/* Rows come one at a time, when the caches are cold. They cost less in a batch. */
#define MAX_QUEUED 2048
#define MAX_DEFERRED 4096 /* past this, the older half take the names that they have so far */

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

static struct row row_of(const struct rbp_account *account, const struct new_row *added)
{
	const struct rbp_accounting *accounting = account->accounting;
	struct row row = { .key = added->key,
			   .weight_ns = added->weight_ns,
			   .count = added->count,
			   .end_ns = accounting->timeline ? added->end_ns + accounting->wall_offset_ns : 0 };

	if (!has_timeline_room(account))
		row.key.time_ns = 0;
	row.key.place.context = rbp_context_so_far(account, row.key.place.context);
	row.key.victim_context = rbp_context_so_far(account, row.key.victim_context);
	row.key.in_span = rbp_context_has_root(account, row.key.place.context) ||
			  rbp_context_has_root(account, row.key.victim_context);
	return row;
}

/* A row of time off CPU is for the time from its key's `time_ns` to its `end_ns`. */
static void queue_unsaved(struct rbp_account *account, struct new_row *added, struct row row)
{
	uint64_t start_ns = added->key.time_ns, checkpoint_ns = added->thread->checkpoint_ns;

	if (!account->unsaved || added->is_saved)
		return;
	added->is_saved = true;
	/* An interval that was open at the last checkpoint has been saved up to there. */
	if (row.key.kind == ROW_TIME && start_ns && start_ns < added->end_ns && start_ns < checkpoint_ns)
		row.weight_ns *= (double)rbp_excess(added->end_ns, checkpoint_ns) / (double)(added->end_ns - start_ns);
	RBP_VEC_PUSH(&account->queued, { row, added->thread->tid });
	if (account->queued.count == MAX_QUEUED)
		rbp_account_empty_queue(account);
}

static void store(struct rbp_account *account, struct new_row *added)
{
	struct rbp_accounting *accounting = account->accounting;
	uint64_t timeline_rows = accounting->timeline_rows, span_entries = accounting->span_entries;
	struct row row = row_of(account, added);

	rbp_rows_add(added->thread->is_unnamed ? &added->thread->unnamed_rows : &added->thread->rows, accounting, &row);
	account->timeline_rows += rbp_excess(accounting->timeline_rows, timeline_rows);
	account->span_entries += rbp_excess(accounting->span_entries, span_entries);
	queue_unsaved(account, added, row);
}

static bool is_pending(const struct new_row *added)
{
	return (added->key.place.context | added->key.victim_context) & CONTEXT_PENDING;
}

void rbp_account_store_deferred(struct rbp_account *account, const struct thread *thread, size_t oldest)
{
	size_t left = 0;

	RBP_VEC_EACH(added, &account->deferred)
		if ((size_t)(added - account->deferred.items) < oldest || (thread && added->thread == thread) ||
		    !is_pending(added))
			store(account, added);
		else
			account->deferred.items[left++] = *added;
	account->deferred.count = left;
}

void rbp_account_save_deferred(struct rbp_account *account, const struct thread *thread)
{
	RBP_VEC_EACH(added, &account->deferred)
		if (added->thread == thread)
			queue_unsaved(account, added, row_of(account, added));
}

void rbp_account_add_row(struct rbp_account *account, struct thread *thread, struct row_key key, double weight_ns,
			 uint64_t count, uint64_t end_ns)
{
	struct new_row added = {
		.thread = thread, .key = key, .weight_ns = weight_ns, .count = count, .end_ns = end_ns
	};

	if (account->deferred.count == MAX_DEFERRED)
		rbp_account_store_deferred(account, NULL, MAX_DEFERRED / 2);
	if (is_pending(&added))
		RBP_VEC_PUSH(&account->deferred, added);
	else
		store(account, &added);
}
