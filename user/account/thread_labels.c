#include "account/thread_labels.h"

#include "profile/names.h"

/* An M:N thread has no kernel thread of its own, so it gets an id that no kernel thread can have. */
#define FIRST_MN_ID ((1U << RBP_PID_BITS) + 1)

/* In one period. A timeline needs every thread's id, and has a limit of its own. */
#define MAX_OWN_THREAD_LABELS 1024
#define MAX_BINDINGS (2 * RBP_MAX_THREADS)

/* Who a Ruby thread was last seen to be. */
struct binding {
	uint64_t ruby_thread;
	uint32_t thread_id, thread_label;
	bool seen; /* in this period */
};

static struct rbp_table new_thread_labels(void)
{
	struct rbp_table thread_labels = RBP_TABLE(struct thread_label, key);

	rbp_table_get(&thread_labels, &(struct thread_label){ 0 }, NULL);
	return thread_labels;
}

static uint32_t put(struct rbp_table *thread_labels, struct thread_label thread_label)
{
	struct thread_label *entry = rbp_table_get(thread_labels, &thread_label.key, NULL);

	*entry = thread_label;
	return rbp_table_index(thread_labels, entry);
}

void rbp_thread_labels_init(struct rbp_account *account)
{
	account->thread_labels = new_thread_labels();
	account->next_thread_labels = new_thread_labels();
	account->bindings = RBP_TABLE(struct binding, ruby_thread);
}

static uint32_t shared_thread_label(struct rbp_account *account, uint32_t name, bool named)
{
	return put(
		&account->thread_labels,
		(struct thread_label){ .key = { .name = name, .provisional = !named }, .name = name, .named = named });
}

uint32_t rbp_thread_label_shared(struct rbp_account *account, uint32_t thread_label)
{
	const struct thread_label *own = rbp_table_at(&account->thread_labels, thread_label);

	return shared_thread_label(account, own->name, own->named);
}

uint32_t rbp_thread_label_others(struct rbp_account *account)
{
	return shared_thread_label(account, rbp_profile_string(account->accounting->profile, RBP_OTHER_THREADS), true);
}

static uint32_t add_thread_label(struct rbp_account *account, uint32_t thread_id,
				 const struct rbp_observation *observation)
{
	struct thread_label wanted = { .key = { .thread_id = thread_id,
						.name = observation->name,
						.provisional = observation->named ? 0 : account->thread_labels.count },
				       .name = observation->name,
				       .named = observation->named };

	if (account->thread_labels.count >= MAX_OWN_THREAD_LABELS && !has_timeline_room(account))
		return shared_thread_label(account, observation->name, observation->named);
	return put(&account->thread_labels, wanted);
}

void rbp_thread_label_name_rows(struct rbp_account *account, struct thread *thread, uint32_t thread_label)
{
	for (struct row_cursor at = { .rows = &thread->unnamed_rows }; rbp_rows_next(&at);) {
		struct row row = at.row;
		uint32_t *own = row_own_thread_label(&row.key);

		*own = *own == thread->thread_label ? thread_label : *own;
		rbp_rows_move(&thread->rows, account->accounting, &row);
	}
	rbp_rows_clear(&thread->unnamed_rows);
}

uint32_t rbp_thread_label_of(struct rbp_account *account, struct thread *thread,
			     const struct rbp_observation *observation)
{
	const struct rbp_view *view = &observation->record->view;
	bool mn = view->flags & RBP_VIEW_MN;

	if (!view->thread)
		return THREAD_LABEL_NATIVE;
	if (account->bindings.count >= MAX_BINDINGS)
		rbp_table_clear(&account->bindings);
	struct binding *binding = rbp_table_get(&account->bindings, &view->thread, NULL);
	struct thread_label *thread_label = rbp_table_at(&account->thread_labels, binding->thread_label);
	bool is_new = mn ? binding->thread_id < FIRST_MN_ID : binding->thread_id != thread->tid;
	bool gets_name = !is_new && !thread_label->named && (observation->named || !thread_label->name);

	binding->seen = true;
	if (is_new)
		binding->thread_id = mn ? FIRST_MN_ID + account->mn_threads++ : thread->tid;
	if (gets_name && thread_label->key.thread_id) {
		thread_label->name = observation->name;
		thread_label->named = observation->named;
	} else if (is_new || (observation->name && observation->name != thread_label->name)) {
		binding->thread_label = add_thread_label(account, binding->thread_id, observation);
	}
	account->summary.mn_threads |= mn;
	account->main_is_elsewhere |= observation->is_main && (int)thread->tid != account->pid;
	if (mn)
		return binding->thread_label;
	if (is_new || binding->thread_label != thread->thread_label)
		rbp_thread_label_name_rows(account, thread, gets_name ? binding->thread_label : thread->thread_label);
	thread_label = rbp_table_at(&account->thread_labels, binding->thread_label);
	thread->thread_label = binding->thread_label;
	thread->is_unnamed = !thread_label->key.thread_id && !thread_label->named;
	thread->is_reused = observation->is_reused;
	return binding->thread_label;
}

uint32_t rbp_thread_label_keep(struct rbp_account *account, uint32_t thread_label)
{
	struct thread_label *old = rbp_table_at(&account->thread_labels, thread_label), kept = *old;

	if (thread_label == THREAD_LABEL_NATIVE || old->kept_as)
		return old->kept_as;
	if (kept.key.provisional && kept.key.thread_id)
		kept.key.provisional = account->next_thread_labels.count;
	return old->kept_as = put(&account->next_thread_labels, kept);
}

void rbp_thread_labels_turn_over(struct rbp_account *account)
{
	for (uint32_t i = account->bindings.count; i--;) {
		struct binding *binding = rbp_table_at(&account->bindings, i), old = *binding;
		const struct thread_label *thread_label = rbp_table_at(&account->thread_labels, old.thread_label);

		binding->seen = false;
		if (old.seen || thread_label->kept_as)
			binding->thread_label = rbp_thread_label_keep(account, old.thread_label);
		else
			rbp_table_remove(&account->bindings, &old.ruby_thread);
	}
	rbp_table_clear(&account->thread_labels);
	account->thread_labels = account->next_thread_labels;
	account->next_thread_labels = new_thread_labels();
}

void rbp_thread_labels_renew(struct rbp_account *account, struct rbp_copier *copier)
{
	struct rbp_table renewed = RBP_TABLE(struct thread_label, key);

	RBP_TABLE_EACH(struct thread_label, thread_label, &account->thread_labels) {
		thread_label->key.name = rbp_copy_string(copier, thread_label->key.name);
		thread_label->name = rbp_copy_string(copier, thread_label->name);
		put(&renewed, *thread_label);
	}
	rbp_table_clear(&account->thread_labels);
	account->thread_labels = renewed;
}
