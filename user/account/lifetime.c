/* The beginning and the end of an account, and of its threads. */
#include "account/checkpoints.h"
#include "account/contexts.h"
#include "account/ended.h"
#include "account/pools.h"
#include "account/thread_labels.h"
#include "account/threads.h"
#include "account/totals.h"

struct rbp_account *rbp_account_new(struct rbp_accounting *accounting, int pid, const struct rbp_gc *gc)
{
	struct rbp_account *account = rbp_alloc(1, sizeof(*account));

	account->accounting = accounting;
	account->pid = pid;
	account->threads = RBP_TABLE(struct thread_entry, tid);
	account->suspended = RBP_TABLE(struct rbp_suspended_hold, mutex);
	account->connection_pools = RBP_TABLE(struct connection_pool, name);
	account->first_gc = account->last_gc = *gc;
	account->last_collection = gc->count;
	rbp_thread_labels_init(account);
	rbp_contexts_init(account);
	rbp_ended_init(account);
	account->unsaved = accounting->unsaved ? rbp_account_new(accounting->unsaved, pid, gc) : NULL;
	return account;
}

void rbp_account_free(struct rbp_account **pointer)
{
	struct rbp_account *account = *pointer;

	if (!account)
		return;
	rbp_account_free(&account->unsaved);
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads)
		rbp_account_free_thread(entry->thread);
	rbp_ended_clear(account);
	rbp_table_clear(&account->threads);
	rbp_table_clear(&account->suspended);
	rbp_table_clear(&account->connection_pools);
	rbp_table_clear(&account->thread_labels);
	rbp_table_clear(&account->bindings);
	rbp_table_clear(&account->contexts);
	rbp_table_clear(&account->roots);
	rbp_table_clear(&account->next_thread_labels);
	rbp_table_clear(&account->next_contexts);
	rbp_table_clear(&account->next_roots);
	RBP_VEC_FREE(&account->history);
	RBP_VEC_FREE(&account->holders);
	RBP_VEC_FREE(&account->queued);
	RBP_VEC_FREE(&account->pending);
	RBP_VEC_FREE(&account->deferred);
	rbp_free(pointer);
}

void rbp_account_set_family(struct rbp_account *account, uint32_t size)
{
	account->family_size = size;
}

void rbp_account_set_timer(struct rbp_account *account, uint64_t pointer)
{
	for (; account; account = account->unsaved)
		account->timer_pointer = pointer;
}

bool rbp_account_may_take(const struct rbp_account *account, uint64_t limit, uint64_t used, uint64_t held)
{
	return may_take(account, limit, used, held);
}

void rbp_account_thread_end(struct rbp_account *account, const struct rbp_thread *totals, uint64_t end_ns)
{
	struct thread *thread = rbp_account_thread(account, totals->tid);

	rbp_account_close_totals(account, thread, totals, end_ns, true);
	if (account->unsaved)
		rbp_unsaved_end_thread(account, totals, end_ns);
	rbp_account_retire(account, thread);
}
