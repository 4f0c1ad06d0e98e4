#include "abi/shares.h"
#include "account/internal.h"
#include "profile/names.h"

struct rbp_account *rbp_account_new(struct rbp_accounting *accounting, int pid, const struct rbp_gc *gc)
{
	struct rbp_account *account = rbp_alloc(1, sizeof(*account));

	account->accounting = accounting;
	account->pid = pid;
	account->threads = RBP_TABLE(struct thread_entry, tid);
	account->suspended = RBP_TABLE(struct rbp_suspended_hold, mutex);
	account->first_gc = account->last_gc = *gc;
	account->last_collection = gc->count;
	rbp_thread_labels_init(account);
	rbp_contexts_init(account);
	rbp_ended_init(account);
	account->unsaved = accounting->unsaved ? rbp_account_new(accounting->unsaved, pid, gc) : NULL;
	return account;
}

void rbp_account_free_thread(struct thread *thread)
{
	rbp_rows_clear(&thread->unnamed_rows);
	rbp_rows_clear(&thread->rows);
	free(thread);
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
	return rbp_share_allows(limit, used, held, account->family_size);
}

struct thread *rbp_account_thread(struct rbp_account *account, uint32_t tid)
{
	struct thread_entry *entry = rbp_table_get(&account->threads, &tid, NULL);

	if (!entry->thread) {
		entry->thread = rbp_alloc(1, sizeof(*entry->thread));
		entry->thread->tid = tid;
	}
	return entry->thread;
}

void rbp_account_add_row(struct rbp_account *account, struct thread *thread, struct row_key key, double weight_ns,
			 uint64_t count, uint64_t end_ns)
{
	struct rbp_accounting *accounting = account->accounting;
	uint64_t start_ns = key.time_ns, timeline_rows = accounting->timeline_rows,
		 span_entries = accounting->span_entries;

	if (!accounting->timeline ||
	    !rbp_account_may_take(account, RBP_MAX_TIMELINE_ROWS, timeline_rows, account->timeline_rows))
		key.time_ns = 0;
	key.in_span =
		rbp_context_has_root(account, key.place.context) || rbp_context_has_root(account, key.victim_context);
	struct row row = { key, weight_ns, count, accounting->timeline ? end_ns + accounting->wall_offset_ns : 0 };

	rbp_rows_add(thread->is_unnamed ? &thread->unnamed_rows : &thread->rows, accounting, &row);
	account->timeline_rows += rbp_excess(accounting->timeline_rows, timeline_rows);
	account->span_entries += rbp_excess(accounting->span_entries, span_entries);
	if (account->unsaved)
		rbp_unsaved_add(account, thread, row, start_ns, end_ns);
}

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

/* The collector's flag is the whole process's. It runs on the thread that has the GVL, and among Ractors the VM lock.
 */
static bool is_collecting(const struct rbp_walk_record *record)
{
	return record->header.kind == RBP_RECORD_GC ||
	       ((record->gc.flags & RBP_GC_ACTIVE) && record->view.thread &&
		!(record->view.flags & RBP_VIEW_VM_LOCK_TAKEN) &&
		((record->view.flags & RBP_VIEW_HOLDS_GVL) || !record->view.gvl));
}

static struct place ruby_place(struct rbp_account *account, struct thread *thread,
			       const struct rbp_observation *observation, enum rbp_state state)
{
	const struct rbp_walk_record *record = observation->record;
	struct place place = { observation->stack, rbp_thread_label_of(account, thread, observation), state, 0,
			       rbp_context_of(account, &observation->context) };

	rbp_account_note_gc(account, &record->gc);
	if (!is_collecting(record)) {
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

	for (size_t i = 0; i < observation->native_count; i++)
		place.stack = rbp_profile_push(account->accounting->profile, place.stack, observation->native[i]);
	return place;
}

struct rbp_origin rbp_account_origin(struct rbp_account *account, const struct rbp_observation *observation)
{
	struct thread *thread = rbp_account_thread(account, observation->record->header.tid);

	uint32_t thread_label = rbp_thread_label_of(account, thread, observation);
	bool shared =
		thread_label &&
		!((const struct thread_label *)rbp_table_at(&account->thread_labels, thread_label))->key.thread_id;

	return (struct rbp_origin){ shared ? SHARED_ORIGIN_TID : thread->tid, thread_label,
				    rbp_context_of(account, &observation->context) };
}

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
	rbp_account_add_row(account, thread, (struct row_key){ place, .group = RBP_RUNNING, .time_ns = now }, period, 1,
			    now);
	rbp_blame_note(account, (struct hold){ now, now, period, rbp_blame_holdings(account, record), place, 0 });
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

	struct row_key key = { rbp_account_place(account, thread, observation, RBP_RUNNING), .kind = ROW_COLLECTION,
			       .time_ns = now };
	rbp_account_add_row(account, thread, key, 0, 1, now);
}

void rbp_account_close_totals(struct rbp_account *account, struct thread *thread, const struct rbp_thread *totals,
			      uint64_t end_ns, bool last)
{
	thread->totals = *totals;
	if (totals->pointer && totals->pointer == account->timer_pointer && !thread->thread_label)
		strcpy(thread->totals.comm, RBP_TIMER_THREAD);
	thread->end_wall_ns = end_ns + account->accounting->wall_offset_ns;
	rbp_offcpu_finish(account, thread, end_ns, last);
	rbp_thread_label_name_rows(account, thread, thread->thread_label);
	rbp_periods_subtract(thread);
	account->lost_tick_ns += (double)thread->totals.lost_ns[RBP_RUNNING];
}

static void retire(struct rbp_account *account, struct thread *thread)
{
	rbp_table_remove(&account->threads, &thread->tid);
	rbp_ended_add(account, thread);
}

void rbp_account_thread_end(struct rbp_account *account, const struct rbp_thread *totals, uint64_t end_ns)
{
	struct thread *thread = rbp_account_thread(account, totals->tid);

	rbp_account_close_totals(account, thread, totals, end_ns, true);
	if (account->unsaved)
		rbp_unsaved_end_thread(account, totals, end_ns);
	retire(account, thread);
}

void rbp_account_end_by_rows(struct rbp_account *account, struct thread *thread)
{
	struct rbp_thread totals = thread->settled;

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
	retire(account, thread);
}

struct rbp_account_summary rbp_account_close(struct rbp_account *account)
{
	while (account->threads.count)
		rbp_account_end_by_rows(account, ((struct thread_entry *)rbp_table_at(&account->threads, 0))->thread);
	rbp_ended_flush(account);
	rbp_scale_collections(account);
	return account->summary;
}
