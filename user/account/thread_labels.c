#include "account/internal.h"
#include "profile/names.h"

/* An M:N thread has no kernel thread of its own, so it gets an id that no kernel thread can have. */
#define FIRST_MN_ID ((1U << RBP_PID_BITS) + 1)

/* In one period. A timeline needs every thread's id, and has a limit of its own. */
#define MAX_OWN_PERSONAS 1024
#define MAX_BINDINGS (2 * RBP_MAX_THREADS)

/* Who a Ruby thread was last seen to be. */
struct binding {
	uint64_t ruby_thread;
	uint32_t thread_id, persona;
	bool seen; /* in this period */
};

static struct rbp_table new_personas(void)
{
	struct rbp_table personas = RBP_TABLE(struct persona, key);

	rbp_table_get(&personas, &(struct persona){ 0 }, NULL);
	return personas;
}

static uint32_t put(struct rbp_table *personas, struct persona persona)
{
	struct persona *entry = rbp_table_get(personas, &persona.key, NULL);

	*entry = persona;
	return rbp_table_index(personas, entry);
}

void rbp_personas_init(struct rbp_account *account)
{
	account->personas = new_personas();
	account->next_personas = new_personas();
	account->bindings = RBP_TABLE(struct binding, ruby_thread);
}

static uint32_t shared_persona(struct rbp_account *account, uint32_t name, bool named)
{
	return put(&account->personas, (struct persona){ { 0, name, !named }, name, named, 0 });
}

uint32_t rbp_persona_shared(struct rbp_account *account, uint32_t persona)
{
	const struct persona *own = rbp_table_at(&account->personas, persona);

	return shared_persona(account, own->name, own->named);
}

uint32_t rbp_persona_others(struct rbp_account *account)
{
	return shared_persona(account, rbp_profile_string(account->books->profile, RBP_OTHER_THREADS), true);
}

static uint32_t add_persona(struct rbp_account *account, uint32_t thread_id, const struct rbp_sighting *sighting)
{
	const struct rbp_books *books = account->books;
	struct persona wanted = { { thread_id, sighting->name, sighting->named ? 0 : account->personas.count },
				  sighting->name,
				  sighting->named,
				  0 };

	if (account->personas.count >= MAX_OWN_PERSONAS &&
	    !(books->timeline &&
	      rbp_account_may_take(account, RBP_MAX_TIMELINE_ROWS, books->timeline_rows, account->timeline_rows)))
		return shared_persona(account, sighting->name, sighting->named);
	return put(&account->personas, wanted);
}

void rbp_persona_name_rows(struct rbp_account *account, struct thread *thread, uint32_t persona)
{
	for (struct row_cursor at = { .rows = &thread->unnamed_rows }; rbp_rows_next(&at);) {
		struct row row = at.row;
		uint32_t *own = row_own_persona(&row.key);

		*own = *own == thread->persona ? persona : *own;
		rbp_rows_move(&thread->rows, account->books, &row);
	}
	rbp_rows_clear(&thread->unnamed_rows);
}

uint32_t rbp_persona_of(struct rbp_account *account, struct thread *thread, const struct rbp_sighting *sighting)
{
	const struct rbp_view *view = &sighting->record->view;
	bool mn = view->flags & RBP_VIEW_MN;

	if (!view->thread)
		return PERSONA_NATIVE;
	if (account->bindings.count >= MAX_BINDINGS)
		rbp_table_clear(&account->bindings);
	struct binding *binding = rbp_table_get(&account->bindings, &view->thread, NULL);
	struct persona *persona = rbp_table_at(&account->personas, binding->persona);
	bool is_new = mn ? binding->thread_id < FIRST_MN_ID : binding->thread_id != thread->tid;
	bool gets_name = !is_new && !persona->named && (sighting->named || !persona->name);

	binding->seen = true;
	if (is_new)
		binding->thread_id = mn ? FIRST_MN_ID + account->mn_threads++ : thread->tid;
	if (gets_name && persona->key.thread_id) {
		persona->name = sighting->name;
		persona->named = sighting->named;
	} else if (is_new || (sighting->name && sighting->name != persona->name)) {
		binding->persona = add_persona(account, binding->thread_id, sighting);
	}
	account->summary.mn_threads |= mn;
	account->main_is_elsewhere |= sighting->is_main && (int)thread->tid != account->pid;
	if (mn)
		return binding->persona;
	if (is_new || binding->persona != thread->persona)
		rbp_persona_name_rows(account, thread, gets_name ? binding->persona : thread->persona);
	persona = rbp_table_at(&account->personas, binding->persona);
	thread->persona = binding->persona;
	thread->is_unnamed = !persona->key.thread_id && !persona->named;
	thread->is_reused = sighting->is_reused;
	return binding->persona;
}

uint32_t rbp_persona_keep(struct rbp_account *account, uint32_t persona)
{
	struct persona *old = rbp_table_at(&account->personas, persona), kept = *old;

	if (persona == PERSONA_NATIVE || old->kept_as)
		return old->kept_as;
	if (kept.key.provisional && kept.key.thread_id)
		kept.key.provisional = account->next_personas.count;
	return old->kept_as = put(&account->next_personas, kept);
}

void rbp_personas_turn_over(struct rbp_account *account)
{
	for (uint32_t i = account->bindings.count; i--;) {
		struct binding *binding = rbp_table_at(&account->bindings, i), old = *binding;
		const struct persona *persona = rbp_table_at(&account->personas, old.persona);

		binding->seen = false;
		if (old.seen || persona->kept_as)
			binding->persona = rbp_persona_keep(account, old.persona);
		else
			rbp_table_remove(&account->bindings, &old.ruby_thread);
	}
	rbp_table_clear(&account->personas);
	account->personas = account->next_personas;
	account->next_personas = new_personas();
}

void rbp_personas_renew(struct rbp_account *account, struct rbp_copier *copier)
{
	struct rbp_table renewed = RBP_TABLE(struct persona, key);

	RBP_TABLE_EACH(struct persona, persona, &account->personas) {
		persona->key.name = rbp_copy_string(copier, persona->key.name);
		persona->name = rbp_copy_string(copier, persona->name);
		put(&renewed, *persona);
	}
	rbp_table_clear(&account->personas);
	account->personas = renewed;
}
