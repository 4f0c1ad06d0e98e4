#include "features/context/tracers.h"

#include <string.h>

#include "base/redact.h"
#include "ruby/frames/reader.h"
#include "ruby/objects/ivars.h"
#include "ruby/objects/mail.h"
#include "ruby/objects/objects.h"
#include "ruby/objects/symbols.h"

#define MAX_TABLE_SEARCHES 8
#define MAX_KEYS 65536

enum meaning {
	OTHER_KEY,
	DATADOG_KEY,
	OTEL_KEY,
};

struct key {
	uint64_t id;
	enum meaning meaning;
};

struct rbp_tracer_search rbp_tracer_search_new(void)
{
	return (struct rbp_tracer_search){ .keys = RBP_TABLE(struct key, id) };
}

static enum meaning meaning_of(struct rbp_table *keys, const struct rbp_ruby *ruby, uint64_t id)
{
	struct key *key = rbp_table_find(keys, &id);

	if (key)
		return key->meaning;
	RBP_CLEANUP(rbp_free) char *name = rbp_symbols_name(ruby, id);

	if (!name)
		return OTHER_KEY;
	if (keys->count >= MAX_KEYS)
		rbp_table_clear(keys);
	key = rbp_table_get(keys, &id, NULL);
	if (rbp_starts_with(name, "datadog_context_"))
		key->meaning = DATADOG_KEY;
	else if (strcmp(name, "__opentelemetry_context_storage__") == 0)
		key->meaning = OTEL_KEY;
	return key->meaning;
}

static void note_datadog_key(struct rbp_vm *vm, uint32_t id)
{
	__u32 *keys = vm->context.tracers.datadog_keys;

	for (size_t i = 0; i < RBP_DATADOG_KEYS; i++)
		if (keys[i] == id)
			return;
	/* Each tracer that the process makes has a new key, and a larger ID. The latest are the ones in use. */
	for (size_t i = 0; i < RBP_DATADOG_KEYS; i++) {
		if (keys[i] > id)
			continue;
		memmove(keys + i + 1, keys + i, (RBP_DATADOG_KEYS - 1 - i) * sizeof(*keys));
		keys[i] = id;
		vm->generation++;
		return;
	}
}

static void seek_in_locals(struct rbp_tracer_search *state, struct rbp_ruby *ruby, uint64_t table)
{
	rbp_pairs locals = { 0 };

	rbp_id_entries(ruby, table, &locals);
	RBP_VEC_EACH(local, &locals) {
		enum meaning meaning =
			local->key <= UINT32_MAX ? meaning_of(&state->keys, ruby, local->key) : OTHER_KEY;

		if (meaning == DATADOG_KEY) {
			note_datadog_key(&ruby->vm, local->key);
		} else if (meaning == OTEL_KEY && !ruby->vm.context.tracers.otel_key) {
			ruby->vm.context.tracers.otel_key = local->key;
			ruby->vm.generation++;
		}
	}
	RBP_VEC_FREE(&locals);
}

struct search {
	uint64_t fiber, table;
};

/* Of the tables that variables point to, only generic_iv_tbl (variable.c) leads from a Fiber to memory. */
static bool take_generic_ivars(const struct rbp_ruby *ruby, const uint64_t *words, void *context)
{
	struct search *search = context;

	if (!rbp_is_pointer(words[0]) || !rbp_is_pointer(rbp_ruby_st_lookup(ruby, words[0], search->fiber)))
		return false;
	search->table = words[0];
	return true;
}

static bool find_generic_ivars(struct rbp_tracer_search *state, struct rbp_ruby *ruby, const struct rbp_slot *fiber,
			       struct search *search)
{
	return (fiber->flags & RBP_GENERIC_IVARS) && state->table_searches++ < MAX_TABLE_SEARCHES &&
	       rbp_variables_search(ruby, take_generic_ivars, search);
}

static void seek_in_fiber(struct rbp_tracer_search *state, struct rbp_ruby *ruby, uint64_t fiber)
{
	bool has_fields_object = ruby->layout.data_ivars == RBP_DATA_IVARS_IN_FIELDS_OBJECT;
	struct search search = { .fiber = fiber };
	struct rbp_slot slot;

	if (!rbp_slot_read(ruby, fiber, RBP_T_DATA, &slot))
		return;
	if (has_fields_object && !rbp_slot_read(ruby, slot.words[0], RBP_T_IMEMO, &slot))
		return;
	uint32_t place = rbp_ivars_locate(ruby, &slot, 0, RBP_IVAR_OTEL_CONTEXT);
	if (!place || place >= RBP_PLACE_NOT_YET)
		return;
	if (!has_fields_object && !find_generic_ivars(state, ruby, &slot, &search))
		return;
	ruby->vm.generic_ivars = search.table;
	ruby->vm.context.tracers.otel_in_fiber = true;
	ruby->vm.generation++;
}

void rbp_tracers_seek(struct rbp_tracer_search *state, struct rbp_ruby *ruby, uint64_t ec)
{
	const struct rbp_layout *layout = &ruby->layout;
	uint64_t words[RBP_EC_BYTES / 8];

	if (!rbp_ruby_read(ruby, ec, words, sizeof(words)))
		return;
	seek_in_locals(state, ruby, words[layout->ec_locals / 8]);
	if (!ruby->vm.context.tracers.otel_in_fiber && words[layout->ec_fiber / 8])
		seek_in_fiber(state, ruby, rbp_ruby_word(ruby, words[layout->ec_fiber / 8] + layout->fiber_self));
}

/* *known is the value of the Symbol, once that has been met as a static one. */
static bool is_symbol(const struct rbp_ruby *ruby, uint64_t value, const char *wanted, uint64_t *known)
{
	struct rbp_slot symbol;

	if ((value & 0xff) == RBP_STATIC_SYMBOL) {
		if (!*known && rbp_symbols_is(ruby, value >> 8, wanted))
			*known = value;
		return value == *known;
	}
	RBP_CLEANUP(rbp_free)
	char *name = rbp_slot_read(ruby, value, RBP_T_SYMBOL, &symbol) ? rbp_string_read(ruby, symbol.words[1]) : NULL;
	return name && strcmp(name, wanted) == 0;
}

static bool serves_request_or_job(struct rbp_tracer_search *state, const struct rbp_ruby *ruby,
				  const struct rbp_context_walk *context)
{
	char type[sizeof(context->root_kind) + 1] = "";

	if (context->flags & RBP_CONTEXT_OTEL)
		return is_symbol(ruby, context->root_kind, "server", &state->server_symbol);
	memcpy(type, &context->root_kind, sizeof(context->root_kind));
	return strcmp(type, "web") == 0 || strcmp(type, "proxy") == 0 || strcmp(type, "worker") == 0;
}

/* "GET", "HTTP GET" or "GET 404", as tracers call a request whose route they do not know. */
static bool is_only_method(const char *resource)
{
	const char *method = resource + (rbp_starts_with(resource, "HTTP ") ? strlen("HTTP ") : 0);
	size_t length = strcspn(method, " ");

	return rbp_is_http_method(method, length) && !method[length + strspn(method + length, " 0123456789")];
}

/* Until a span of Datadog's has a resource, the name of its operation stands in. */
static bool is_operation(const char *resource)
{
	static const char *const operations[] = { "rack.request", "http.proxy.request", "http_server.queue",
						  "active_job.perform" };

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (strcmp(resource, operations[i]) == 0)
			return true;
	return false;
}

/* Datadog gives the type `worker` to a job runner's own polling and upkeep too. A job's span has its class's name. */
static bool is_upkeep(const char *resource)
{
	return rbp_starts_with(resource, "sidekiq.") || rbp_starts_with(resource, "delayed_job.");
}

char *rbp_tracers_resource(struct rbp_tracer_search *state, const struct rbp_ruby *ruby,
			   const struct rbp_context_walk *context, bool *is_vague)
{
	if (!context->resource_length)
		return NULL;
	bool serves = serves_request_or_job(state, ruby, context);
	bool consumes = !serves && (context->flags & RBP_CONTEXT_OTEL) &&
			is_symbol(ruby, context->root_kind, "consumer", &state->consumer_symbol);

	if (!serves && !consumes)
		return NULL;
	RBP_CLEANUP(rbp_free)
	char *name = rbp_bytes_text(context->resource, context->resource_length, RBP_RESOURCE_BYTES);
	RBP_CLEANUP(rbp_free) char *kept = rbp_redact_request(name);

	/* A consumer is usually named for its queue. */
	*is_vague = consumes || is_only_method(name) || is_operation(name) || rbp_is_mail_job(name);
	/* Else it would outrank the action or job on the stack, which says more. */
	return strcmp(kept, "*") == 0 || is_upkeep(name) ? NULL : RBP_TAKE(kept);
}
