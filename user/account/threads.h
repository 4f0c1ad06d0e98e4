/* An account's threads, and the adding of rows to them. */
#pragma once
#include "account/state.h"

/* Adds the thread if it is new. */
struct thread *rbp_account_thread(struct rbp_account *account, uint32_t tid);
void rbp_account_free_thread(struct thread *thread);

/* With checkpoints, a copy of the row is queued for the `unsaved` account. One with a pending context is deferred. */
void rbp_account_add_row(struct rbp_account *account, struct thread *thread, struct row_key key, double weight_ns,
			 uint64_t count, uint64_t end_ns);
/*
 * Adds the deferred rows that are pending no longer. It also adds those of `thread`, and so many of the oldest, with
 * the names that they have so far.
 */
void rbp_account_store_deferred(struct rbp_account *account, const struct thread *thread, size_t oldest);
/* Queues the thread's for the `unsaved` account, with those names. They stay deferred. */
void rbp_account_save_deferred(struct rbp_account *account, const struct thread *thread);
/* Gives the `unsaved` account the rows that are queued for it. */
void rbp_account_empty_queue(struct rbp_account *account);
