#include "features/requests/calls/clients.h"

#include "features/requests/calls/state.h"
#include "features/requests/markers.h"
#include "ruby/objects/methods.h"

#define FIRST_TAG (RBP_MARKER_TAGS + 1)

/* clang-format off */
static const struct rbp_client_method known[] = {
	{ "ActiveRecord::ConnectionAdapters::AbstractAdapter#log", "sql", RBP_CLIENT_LOG, RBP_SPEAKS_SQL },
	{ "Sequel::Database#log_connection_yield", "sql", RBP_CLIENT_SQL, RBP_SPEAKS_SQL },
	{ "SQLite3::Database#prepare", "sql", RBP_CLIENT_INNER_SQL, RBP_SPEAKS_SQL },
	{ "RedisClient::ConnectionMixin#call", "command", RBP_CLIENT_COMMAND, RBP_SPEAKS_REDIS },
	{ "RedisClient::ConnectionMixin#call_pipelined", "commands", RBP_CLIENT_PIPELINE, RBP_SPEAKS_REDIS },
	{ "Redis::Client#process", "commands", RBP_CLIENT_PIPELINE, RBP_SPEAKS_REDIS }, /* up to 4 */
	{ "Net::HTTP#transport_request", "req", RBP_CLIENT_HTTP, RBP_SPEAKS_HTTP },
	/* A release of Dalli has one of these. */
	{ "Dalli::Protocol::Base#request", NULL, RBP_CLIENT_VERB, RBP_SPEAKS_MEMCACHED },
	{ "Dalli::Protocol::Binary#request", NULL, RBP_CLIENT_VERB, RBP_SPEAKS_MEMCACHED },
	{ "Dalli::Server#request", NULL, RBP_CLIENT_VERB, RBP_SPEAKS_MEMCACHED },
};
/* clang-format on */

_Static_assert(FIRST_TAG + ARRAY_SIZE(known) <= UINT8_MAX, "a tag is a byte");

uint8_t rbp_clients_tag(const struct rbp_code *code)
{
	for (size_t method = 0; code->is_def && method < ARRAY_SIZE(known); method++)
		if (strcmp(known[method].name, code->defined_as ? code->defined_as : code->name) == 0)
			return FIRST_TAG + method;
	return 0;
}

const struct rbp_client_method *rbp_client_of(const struct rbp_tagged_frame *frame)
{
	uint8_t tag = frame->tags[RBP_FEATURE_requests];

	return tag >= FIRST_TAG ? &known[tag - FIRST_TAG] : NULL;
}

static bool has_method(const struct rbp_calls_vm *vm, size_t method)
{
	for (uint32_t i = 0; i < vm->client_count; i++)
		if (vm->clients[i].method == method)
			return true;
	return false;
}

/* A wrapper with the method's name has other arguments, and is passed over. */
static void add_client(struct rbp_calls *calls, size_t method, uint64_t iseq)
{
	struct rbp_ruby *ruby = calls->target->ruby;
	struct rbp_calls_vm *vm = vm_of(calls);
	struct rbp_code code = { 0 };

	if (vm->client_count >= RBP_CLIENTS || !rbp_iseq_locate(ruby, iseq, &code))
		return;
	uint32_t argument = rbp_iseq_local(ruby, iseq, known[method].argument);

	if (!argument)
		return;
	vm->clients[vm->client_count++] = (struct rbp_client){ .code = code.start,
							       .code_bytes = 8 * (code.size + 1),
							       .argument = argument,
							       .kind = known[method].kind,
							       .method = method };
	ruby->vm.generation++;
	rbp_debug("PID %d has %s", ruby->process.pid, known[method].name);
}

void rbp_clients_seek(struct rbp_calls *calls)
{
	const struct rbp_ruby *ruby = calls->target->ruby;
	struct rbp_definition definition;

	for (size_t method = 0; method < ARRAY_SIZE(known); method++)
		if (!has_method(vm_of(calls), method) &&
		    rbp_lookup_method(calls->lookup, ruby, known[method].name, &definition))
			add_client(calls, method, rbp_definition_iseq(ruby, &definition));
}

void rbp_clients_take(struct rbp_calls *calls, const struct rbp_observation *observation)
{
	for (size_t i = 0; i < observation->tagged_count; i++) {
		const struct rbp_client_method *method = rbp_client_of(&observation->tagged[i]);

		if (method && !has_method(vm_of(calls), method - known))
			add_client(calls, method - known, observation->tagged[i].iseq);
	}
}

bool rbp_clients_have(const struct rbp_calls *calls, enum rbp_client_family family)
{
	const struct rbp_calls_vm *vm = vm_of(calls);

	for (uint32_t i = 0; i < vm->client_count; i++)
		if (vm->clients[i].method < ARRAY_SIZE(known) && known[vm->clients[i].method].family == family)
			return true;
	return false;
}
