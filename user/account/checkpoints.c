/*
 * Saving as a recording goes. Scaling the whole account for each checkpoint would cost more each time, and cutting it
 * would scale each few seconds apart, which leaves more [unsampled]. So a second account gets a copy of each row, and
 * that one is settled and emptied. It names things by the first account's thread labels and contexts.
 */
#include "account/internal.h"

/* Rows come one at a time, when the caches are cold. They cost less in a batch. */
#define MAX_QUEUED 2048

static void swap(struct rbp_table *a, struct rbp_table *b)
{
	struct rbp_table kept = *a;

	*a = *b;
	*b = kept;
}

/* Call it again to give them back. */
static void lend_names(struct rbp_account *account)
{
	struct rbp_account *unsaved = account->unsaved;

	swap(&account->thread_labels, &unsaved->thread_labels);
	swap(&account->contexts, &unsaved->contexts);
	swap(&account->roots, &unsaved->roots);
	unsaved->main_is_elsewhere = account->main_is_elsewhere;
	unsaved->polled_ns = account->polled_ns;
	unsaved->summary.mn_threads = account->summary.mn_threads;
	unsaved->accounting->tick_ns = account->accounting->tick_ns;
	unsaved->accounting->wall_offset_ns = account->accounting->wall_offset_ns;
}

static void empty_queue(struct rbp_account *account)
{
	RBP_VEC_EACH(queued, &account->queued)
		rbp_rows_add(&rbp_account_thread(account->unsaved, queued->tid)->rows, account->unsaved->accounting,
			     &queued->row);
	account->queued.count = 0;
}

void rbp_unsaved_add(struct rbp_account *account, const struct thread *thread, struct row row, uint64_t start_ns,
		     uint64_t end_ns)
{
	/* A span that was open at the last checkpoint has been saved up to there. */
	if (row.key.kind == ROW_TIME && start_ns && start_ns < end_ns && start_ns < thread->checkpoint_ns)
		row.weight_ns *= (double)rbp_excess(end_ns, thread->checkpoint_ns) / (double)(end_ns - start_ns);
	RBP_VEC_PUSH(&account->queued, { row, thread->tid });
	if (account->queued.count == MAX_QUEUED)
		empty_queue(account);
}

/* With all its rows so far. */
static struct thread *copy_of(struct rbp_account *account, const struct thread *thread)
{
	empty_queue(account);
	struct thread *copy = rbp_account_thread(account->unsaved, thread->tid);

	copy->thread_label = thread->thread_label;
	copy->is_reused = thread->is_reused;
	return copy;
}

void rbp_unsaved_end_thread(struct rbp_account *account, const struct rbp_thread *totals, uint64_t end_ns)
{
	copy_of(account, rbp_account_thread(account, totals->tid));
	lend_names(account);
	rbp_account_thread_end(account->unsaved, totals, end_ns);
	lend_names(account);
}

void rbp_account_thread_checkpoint(struct rbp_account *account, const struct rbp_thread *totals, uint64_t now)
{
	struct thread *thread = rbp_account_thread(account, totals->tid), *copy = copy_of(account, thread);

	copy->open = thread->open;
	copy->open.cut_ns = thread->checkpoint_ns;
	lend_names(account);
	rbp_account_thread_cut(account->unsaved, totals, now);
	lend_names(account);
	copy->open.offcpu.start_ns = 0;
	thread->checkpoint_ns = now;
}

struct rbp_account_summary rbp_account_checkpoint(struct rbp_account *account, bool last)
{
	empty_queue(account);
	lend_names(account);
	struct rbp_account_summary summary =
		last ? rbp_account_close(account->unsaved) : rbp_account_flush(account->unsaved);

	lend_names(account);
	return summary;
}
