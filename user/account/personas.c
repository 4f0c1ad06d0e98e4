#include "account/ledger.h"

/* An M:N thread has no kernel thread of its own, so it gets an id that no kernel thread can have. */
#define FIRST_MN_ID ((1U << RBP_PID_BITS) + 1)

/* Who a Ruby thread was last seen to be. */
struct binding {
	uint64_t ruby_thread;
	uint32_t thread_id, persona;
};

void rbp_personas_init(struct rbp_account *account)
{
	account->personas = RBP_TABLE(struct persona, key);
	account->bindings = RBP_TABLE(struct binding, ruby_thread);
	rbp_table_get(&account->personas, &(struct persona){ 0 }, NULL);
}

static uint32_t add_persona(struct rbp_account *account, uint32_t thread_id, const struct rbp_sighting *sighting)
{
	struct persona wanted = { { thread_id, sighting->name, sighting->named ? 0 : account->personas.count },
				  sighting->name,
				  sighting->named };
	struct persona *persona = rbp_table_get(&account->personas, &wanted.key, NULL);

	*persona = wanted;
	return rbp_table_index(&account->personas, persona);
}

uint32_t rbp_persona_of(struct rbp_account *account, struct thread *thread, const struct rbp_sighting *sighting)
{
	const struct rbp_view *view = &sighting->record->view;
	bool mn = view->flags & RBP_VIEW_MN;

	if (!view->thread)
		return PERSONA_NATIVE;
	struct binding *binding = rbp_table_get(&account->bindings, &view->thread, NULL);
	struct persona *persona = rbp_table_at(&account->personas, binding->persona);

	if (mn ? binding->thread_id < FIRST_MN_ID : binding->thread_id != thread->tid) {
		binding->thread_id = mn ? FIRST_MN_ID + account->mn_threads++ : thread->tid;
		binding->persona = add_persona(account, binding->thread_id, sighting);
	} else if (!persona->named && (sighting->named || !persona->name)) {
		persona->name = sighting->name;
		persona->named = sighting->named;
	} else if (sighting->name && sighting->name != persona->name) {
		binding->persona = add_persona(account, binding->thread_id, sighting);
	}
	if (mn)
		account->summary.mn_threads = true;
	else
		thread->persona = binding->persona;
	return binding->persona;
}
