#include "account/checkpoints.h"

#include "account/contexts.h"
#include "account/periods.h"
#include "account/threads.h"
#include "account/totals.h"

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
	swap(&account->connection_pools, &unsaved->connection_pools);
	unsaved->main_is_elsewhere = account->main_is_elsewhere;
	unsaved->polled_ns = account->polled_ns;
	unsaved->summary.mn_threads = account->summary.mn_threads;
	unsaved->accounting->tick_ns = account->accounting->tick_ns;
	unsaved->accounting->wall_offset_ns = account->accounting->wall_offset_ns;
}

/* With all its rows so far. */
static struct thread *copy_of(struct rbp_account *account, const struct thread *thread)
{
	rbp_account_empty_queue(account);
	struct thread *copy = rbp_account_thread(account->unsaved, thread->tid);

	copy->thread_label = thread->thread_label;
	copy->is_reused = thread->is_reused;
	return copy;
}

void rbp_unsaved_end_thread(struct rbp_account *account, const struct rbp_thread *totals, uint64_t end_ns)
{
	struct thread *copy = copy_of(account, rbp_account_thread(account, totals->tid));

	lend_names(account);
	rbp_account_close_totals(account->unsaved, copy, totals, end_ns, true);
	rbp_account_retire(account->unsaved, copy);
	lend_names(account);
}

void rbp_account_thread_checkpoint(struct rbp_account *account, const struct rbp_thread *totals, uint64_t now)
{
	struct thread *thread = rbp_account_thread(account, totals->tid);

	rbp_account_save_deferred(account, thread);
	struct thread *copy = copy_of(account, thread);

	copy->open = thread->open;
	copy->open.place.context = rbp_context_so_far(account, thread->open.place.context);
	copy->open.cut_ns = thread->checkpoint_ns;
	lend_names(account);
	rbp_account_thread_cut(account->unsaved, totals, now);
	lend_names(account);
	copy->open.offcpu.start_ns = 0;
	thread->checkpoint_ns = now;
}

struct rbp_account_summary rbp_account_checkpoint(struct rbp_account *account, bool last)
{
	rbp_account_empty_queue(account);
	lend_names(account);
	struct rbp_account_summary summary =
		last ? rbp_account_close(account->unsaved) : rbp_account_flush(account->unsaved);

	lend_names(account);
	return summary;
}
