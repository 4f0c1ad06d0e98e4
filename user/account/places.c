#include "account/places.h"

#include "account/contexts.h"
#include "account/pending.h"
#include "account/thread_labels.h"
#include "account/threads.h"
#include "profile/names.h"

void rbp_account_note_gc(struct rbp_account *account, const struct rbp_gc *gc)
{
	if (!gc->flags)
		return;
	if (account->unsaved)
		rbp_account_note_gc(account->unsaved, gc);
	if (!account->first_gc.flags)
		account->first_gc = account->last_gc = *gc;
	/* Readings from several CPUs and from user space arrive a little out of order. */
	if (gc->count >= account->last_gc.count && gc->major_count >= account->last_gc.major_count &&
	    gc->time_ns >= account->last_gc.time_ns)
		account->last_gc = *gc;
}

static struct place ruby_place(struct rbp_account *account, struct thread *thread,
			       const struct rbp_observation *observation, enum rbp_state state)
{
	const struct rbp_walk_record *record = observation->record;
	struct place place = { .stack = observation->stack,
			       .thread_label = rbp_thread_label_of(account, thread, observation),
			       .state = state,
			       .context = rbp_pending_context(account, &observation->context) };

	rbp_account_note_gc(account, &record->gc);
	if (!rbp_walk_is_collecting(record)) {
		thread->gc_stack = 0;
		return place;
	}
	if (observation->whole) {
		thread->gc_stack = place.stack;
		thread->gc_count = record->gc.count;
		thread->gc_leaf = record->leaf;
	} else if (thread->gc_stack && thread->gc_count == record->gc.count && thread->gc_leaf == record->leaf) {
		place.stack = thread->gc_stack;
	}
	place.stack = rbp_profile_push_name(account->accounting->profile, place.stack, RBP_FRAME_GC);
	place.gc_info = record->gc.info | GC_INFO_KNOWN;
	place.state = state == RBP_RUNNING ? RBP_GC : state;
	return place;
}

struct place rbp_account_place(struct rbp_account *account, struct thread *thread,
			       const struct rbp_observation *observation, enum rbp_state state)
{
	struct place place = ruby_place(account, thread, observation, state);

	for (size_t i = 0; i < observation->below_leaf_count; i++)
		place.stack = rbp_profile_push(account->accounting->profile, place.stack, observation->below_leaf[i]);
	return place;
}

struct rbp_attribution rbp_account_attribute(struct rbp_account *account, const struct rbp_observation *observation)
{
	struct thread *thread = rbp_account_thread(account, observation->record->header.tid);

	uint32_t thread_label = rbp_thread_label_of(account, thread, observation);
	bool shared =
		thread_label &&
		!((const struct thread_label *)rbp_table_at(&account->thread_labels, thread_label))->key.thread_id;

	return (struct rbp_attribution){ .tid = shared ? SHARED_TID : thread->tid,
					 .thread_label = thread_label,
					 .context = rbp_context_of(account, &observation->context) };
}
