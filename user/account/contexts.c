#include "account/contexts.h"

#include <inttypes.h>

struct context {
	struct context_key {
		uint64_t span_id, root_span_id, trace_id[2];
		uint32_t endpoint, endpoint_is_final;
		uint32_t dependency, peer;
	} key;
};

struct root {
	struct root_key {
		uint64_t span_id, trace_id;
	} key;
	uint32_t resource;
};

void rbp_contexts_turn_over(struct rbp_account *account)
{
	rbp_table_clear(&account->contexts);
	rbp_table_clear(&account->roots);
	account->contexts = account->next_contexts;
	account->roots = account->next_roots;
	account->next_contexts = RBP_TABLE(struct context, key);
	account->next_roots = RBP_TABLE(struct root, key);
	rbp_table_get(&account->next_contexts, &(struct context){ 0 }, NULL);
}

void rbp_contexts_init(struct rbp_account *account)
{
	/* Once for each generation of the tables. */
	rbp_contexts_turn_over(account);
	rbp_contexts_turn_over(account);
}

static uint32_t intern(struct rbp_account *account, const struct context_key *key)
{
	return rbp_table_index(&account->contexts, rbp_table_get(&account->contexts, key, NULL));
}

uint32_t rbp_context_so_far(const struct rbp_account *account, uint32_t context)
{
	return context & CONTEXT_PENDING ? account->pending.items[context & ~CONTEXT_PENDING].context : context;
}

static const struct context_key *context_at(const struct rbp_account *account, uint32_t context)
{
	return rbp_table_at(&account->contexts, rbp_context_so_far(account, context));
}

uint32_t rbp_context_of(struct rbp_account *account, const struct rbp_context *seen)
{
	struct rbp_accounting *accounting = account->accounting;
	struct context_key key = { .span_id = seen->span_id,
				   .root_span_id = seen->root_span_id,
				   .trace_id = { seen->trace_id[0], seen->trace_id[1] },
				   .endpoint = seen->endpoint,
				   .endpoint_is_final = seen->endpoint_is_final };
	struct root_key root_key = { seen->root_span_id, seen->trace_id[1] };

	if (seen->span_id &&
	    !may_take(account, RBP_MAX_SPAN_ENTRIES, accounting->span_entries, account->span_entries)) {
		struct root *root = rbp_table_find(&account->roots, &root_key);

		if (root && seen->resource)
			root->resource = seen->resource;
		key = (struct context_key){ .endpoint = seen->resource && !seen->endpoint_is_final ? seen->resource
												   : seen->endpoint };
		accounting->spans_left_out++;
	} else if (seen->span_id && seen->resource) {
		((struct root *)rbp_table_get(&account->roots, &root_key, NULL))->resource = seen->resource;
	}
	key.dependency = seen->dependency;
	key.peer = seen->peer;

	uint32_t count = account->contexts.count, context = intern(account, &key);

	accounting->span_entries += context == count && key.span_id;
	account->span_entries += context == count && key.span_id;
	return context;
}

bool rbp_context_has_root(const struct rbp_account *account, uint32_t context)
{
	return context_at(account, context)->root_span_id;
}

uint32_t rbp_context_without_span(struct rbp_account *account, uint32_t context)
{
	struct context_key key = *context_at(account, context);

	if (!key.span_id)
		return context;
	key.span_id = 0;
	return intern(account, &key);
}

uint32_t rbp_context_renamed(struct rbp_account *account, uint32_t context, uint32_t endpoint)
{
	struct context_key key = *context_at(account, context);

	key.endpoint = key.endpoint_is_final ? key.endpoint : endpoint;
	return intern(account, &key);
}

uint32_t rbp_context_keep(struct rbp_account *account, uint32_t context)
{
	if (context & CONTEXT_PENDING)
		return context;
	const struct context_key *key = context_at(account, context);
	const struct root *root =
		rbp_table_find(&account->roots, &(struct root_key){ key->root_span_id, key->trace_id[1] });

	if (root)
		*(struct root *)rbp_table_get(&account->next_roots, &root->key, NULL) = *root;
	return rbp_table_index(&account->next_contexts, rbp_table_get(&account->next_contexts, key, NULL));
}

void rbp_contexts_renew(struct rbp_account *account, struct rbp_copier *copier)
{
	struct rbp_table old = account->contexts;

	account->contexts = RBP_TABLE(struct context, key);
	RBP_TABLE_EACH(struct context, context, &old) {
		context->key.endpoint = rbp_copy_string(copier, context->key.endpoint);
		context->key.dependency = rbp_copy_string(copier, context->key.dependency);
		context->key.peer = rbp_copy_string(copier, context->key.peer);
		intern(account, &context->key);
	}
	rbp_table_clear(&old);
	RBP_TABLE_EACH(struct root, root, &account->roots)
		root->resource = rbp_copy_string(copier, root->resource);
}

uint32_t rbp_context_endpoint(const struct rbp_account *account, uint32_t context)
{
	const struct context_key *key = context_at(account, context);
	const struct root *root =
		key->root_span_id && !key->endpoint_is_final
			? rbp_table_find(&account->roots, &(struct root_key){ key->root_span_id, key->trace_id[1] })
			: NULL;

	return root ? root->resource : key->endpoint;
}

void rbp_context_labels(const struct rbp_account *account, uint32_t context, struct rbp_profile *to,
			struct rbp_labels *labels)
{
	const struct context_key *key = context_at(account, context);
	char text[33];

	rbp_label_add_text(to, labels, RBP_LABEL_ENDPOINT,
			   rbp_profile_text(account->accounting->profile, rbp_context_endpoint(account, context)));
	rbp_label_add_text(to, labels, RBP_LABEL_DEPENDENCY,
			   rbp_profile_text(account->accounting->profile, key->dependency));
	rbp_label_add_text(to, labels, RBP_LABEL_PEER, rbp_profile_text(account->accounting->profile, key->peer));
	if (!key->span_id)
		return;
	snprintf(text, sizeof(text), "%016" PRIx64, key->span_id);
	rbp_label_add_text(to, labels, RBP_LABEL_SPAN_ID, text);
	snprintf(text, sizeof(text), "%016" PRIx64, key->root_span_id);
	rbp_label_add_text(to, labels, RBP_LABEL_LOCAL_ROOT_SPAN_ID, text);
	snprintf(text, sizeof(text), "%016" PRIx64 "%016" PRIx64, key->trace_id[0], key->trace_id[1]);
	rbp_label_add_text(to, labels, RBP_LABEL_TRACE_ID, key->trace_id[0] || key->trace_id[1] ? text : "");
}
