#include "account/pending.h"

#include "account/contexts.h"
#include "account/threads.h"

/* Past this many at once, an observation keeps the endpoint that it came with. */
#define MAX_PENDING 4096

static uint32_t pending_of(struct rbp_account *account, struct pending_context wanted)
{
	size_t place = account->pending.count;

	for (size_t i = account->pending.count; i--;) {
		const struct pending_context *known = &account->pending.items[i];

		if (known->request == wanted.request && known->context == wanted.context)
			return i | CONTEXT_PENDING;
		place = known->request ? place : i;
	}
	if (place == MAX_PENDING)
		return wanted.context;
	if (place == account->pending.count)
		RBP_VEC_PUSH(&account->pending, wanted);
	account->pending.items[place] = wanted;
	return place | CONTEXT_PENDING;
}

uint32_t rbp_pending_context(struct rbp_account *account, const struct rbp_context *seen)
{
	uint32_t context = rbp_context_of(account, seen);

	return seen->pending ? pending_of(account, (struct pending_context){ seen->pending, context }) : context;
}

uint64_t rbp_pending_request(const struct rbp_account *account, uint32_t context)
{
	return context & CONTEXT_PENDING ? account->pending.items[context & ~CONTEXT_PENDING].request : 0;
}

uint32_t rbp_pending_without_span(struct rbp_account *account, uint32_t context)
{
	uint32_t plain = rbp_context_without_span(account, context);
	uint64_t request = rbp_pending_request(account, context);

	return request && plain != context ? pending_of(account, (struct pending_context){ request, plain }) : plain;
}

void rbp_pending_keep(struct rbp_account *account)
{
	RBP_VEC_EACH(pending, &account->pending)
		pending->context = pending->request ? rbp_context_keep(account, pending->context) : 0;
}

static void resolve(const struct rbp_account *account, uint64_t request, uint32_t *context)
{
	if (rbp_pending_request(account, *context) == request)
		*context = rbp_context_so_far(account, *context);
}

/* A request is known by its start, and no hold of its can have been noted before that. */
static void resolve_everywhere(struct rbp_account *account, uint64_t request)
{
	for (size_t i = account->history.count; i-- && account->history.items[i].noted_ns >= request;)
		resolve(account, request, &account->history.items[i].place.context);
	RBP_TABLE_EACH(struct thread_entry, entry, &account->threads) {
		resolve(account, request, &entry->thread->open.place.context);
		resolve(account, request, &entry->thread->wait.key.place.context);
	}
	RBP_VEC_EACH(row, &account->deferred) {
		resolve(account, request, &row->key.place.context);
		resolve(account, request, &row->key.victim_context);
	}
}

void rbp_account_name_request(struct rbp_account *account, uint64_t request, uint32_t endpoint, bool is_final)
{
	RBP_VEC_EACH(pending, &account->pending)
		if (pending->request == request)
			pending->context = rbp_context_renamed(account, pending->context, endpoint);
	if (!is_final)
		return;
	resolve_everywhere(account, request);
	RBP_VEC_EACH(pending, &account->pending)
		pending->request = pending->request == request ? 0 : pending->request;
	rbp_account_store_deferred(account, NULL, 0);
}
