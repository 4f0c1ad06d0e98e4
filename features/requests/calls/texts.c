#include "features/requests/calls/texts.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "features/requests/calls/sql.h"
#include "features/requests/reading.h"
#include "profile/names.h"
#include "ruby/objects/symbols.h"

#define MAX_TEXTS 8192 /* new ones, of all processes in one period */
#define MAX_REMEMBERED 4096
#define MAX_COMMAND_BYTES 24

struct operation {
	uint64_t hash;
	struct rbp_call_texts texts;
};

void rbp_texts_init(struct rbp_calls *calls)
{
	calls->peers = RBP_TABLE(struct peer, id);
	calls->operations = RBP_TABLE(struct operation, hash);
}

static void give_back(struct rbp_calls *calls)
{
	calls->all->used[SHARED_TEXTS] -= calls->texts;
	calls->texts = 0;
	rbp_table_clear(&calls->operations);
}

static void drop_unused_peers(struct rbp_calls *calls)
{
	for (uint32_t i = calls->peers.count; i--;) {
		struct peer *peer = rbp_table_at(&calls->peers, i);
		uint64_t id = peer->id;

		calls->has_missed |= !peer->is_used;
		if (peer->is_used)
			peer->is_used = false;
		else
			rbp_table_remove(&calls->peers, &id);
	}
}

void rbp_texts_flush(struct rbp_calls *calls)
{
	uint32_t other = rbp_profile_find_string(profile_of(calls), RBP_OTHER_ENDPOINTS);

	give_back(calls);
	for (uint32_t i = calls->peers.count; i--;) {
		struct peer peer = *(struct peer *)rbp_table_at(&calls->peers, i);

		calls->has_missed |= peer.name == other;
		if (peer.name == other)
			rbp_table_remove(&calls->peers, &peer.id);
	}
}

void rbp_texts_renew(struct rbp_calls *calls, struct rbp_copier *copier)
{
	give_back(calls);
	drop_unused_peers(calls);
	RBP_TABLE_EACH(struct peer, peer, &calls->peers)
		peer->name = rbp_copy_string(copier, peer->name);
}

void rbp_texts_clear(struct rbp_calls *calls)
{
	give_back(calls);
	rbp_table_clear(&calls->peers);
}

/* Takes over the text, which may be NULL. A process can make up new ones without end. */
static uint32_t admit(struct rbp_calls *calls, char *given)
{
	RBP_CLEANUP(rbp_free) char *text = given;
	struct rbp_profile *profile = profile_of(calls);

	if (!text)
		return 0;
	if (rbp_profile_find_string(profile, text) != RBP_NO_STRING)
		return rbp_profile_string(profile, text);
	if (!take_place(calls, SHARED_TEXTS, MAX_TEXTS, calls->texts))
		return rbp_profile_string(profile, RBP_OTHER_ENDPOINTS);
	calls->texts++;
	return rbp_profile_string(profile, text);
}

static char *peer_name(const struct rbp_peer_record *record)
{
	const char *bytes = (const char *)record->address;
	char text[INET6_ADDRSTRLEN] = "";
	struct in6_addr long_form;

	/* A name in the abstract namespace begins with a NUL. */
	if (record->family == AF_UNIX)
		return rbp_format("%s%.*s", *bytes ? "" : "@", RBP_PEER_BYTES - 1, bytes + !*bytes);
	memcpy(&long_form, bytes, sizeof(long_form));
	if (record->family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&long_form))
		return rbp_format("[%s]:%u", inet_ntop(AF_INET6, bytes, text, sizeof(text)), ntohs(record->port));
	inet_ntop(AF_INET, record->family == AF_INET6 ? bytes + 12 : bytes, text, sizeof(text));
	return rbp_format("%s:%u", text, ntohs(record->port));
}

static enum rbp_dependency dependency_by_address(const struct rbp_peer_record *record, const char *name)
{
	static const struct {
		const char *in_path;
		uint16_t port;
		enum rbp_dependency dependency;
	} usual[] = { { "/.s.PGSQL.", 5432, RBP_POSTGRES },
		      { "/mysqld.sock", 3306, RBP_MYSQL },
		      { "/redis.sock", 6379, RBP_REDIS },
		      { "/memcached.sock", 11211, RBP_MEMCACHED },
		      { NULL, 80, RBP_HTTP },
		      { NULL, 443, RBP_HTTP } };

	for (size_t i = 0; i < ARRAY_SIZE(usual) && !record->is_datagram; i++)
		if (record->family == AF_UNIX ? usual[i].in_path && strstr(name, usual[i].in_path)
					      : ntohs(record->port) == usual[i].port)
			return usual[i].dependency;
	return RBP_OTHER_DEPENDENCY;
}

void rbp_peer_take(struct rbp_calls *calls, const struct rbp_peer_record *record)
{
	if (rbp_table_find(&calls->peers, &record->id))
		return;
	while (calls->peers.count >= MAX_REMEMBERED)
		drop_unused_peers(calls);
	char *name = peer_name(record);
	struct peer peer = { .id = record->id,
			     .dependency = dependency_by_address(record, name),
			     .is_datagram = record->is_datagram,
			     .is_used = true };

	calls->has_unix_peer |= record->family == AF_UNIX && !record->is_datagram;
	peer.name = admit(calls, name);
	*(struct peer *)rbp_table_get(&calls->peers, &peer.id, NULL) = peer;
}

struct peer *rbp_peer_find(struct rbp_calls *calls, uint64_t id)
{
	struct peer *peer = rbp_table_find(&calls->peers, &id);

	calls->has_missed |= id && !peer;
	if (peer)
		peer->is_used = true;
	return peer;
}

enum rbp_dependency rbp_peer_dependency(struct peer *peer, enum rbp_dependency library)
{
	if (peer && library != RBP_OTHER_DEPENDENCY && !peer->is_datagram) {
		peer->dependency = library;
		peer->has_library = true;
	}
	return peer ? peer->dependency : library;
}

/* Anything but one short word could be the user's data. */
static char *command_name(const char *text, size_t size)
{
	if (!size || size > MAX_COMMAND_BYTES)
		return NULL;
	for (size_t i = 0; i < size; i++)
		if (!isalpha((unsigned char)text[i]) && text[i] != '.' && text[i] != '_')
			return NULL;
	char *name = rbp_format("%.*s", (int)size, text);

	for (char *at = name; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	return name;
}

static char *http_operation(const struct rbp_call_record *record)
{
	RBP_CLEANUP(rbp_free) char *method = command_name(record->text, record->method_bytes);
	const char *host = record->text + record->method_bytes;
	int size = record->flags & RBP_CALL_TEXT_IS_CUT ? 0 : record->bytes - record->method_bytes;

	for (int i = 0; i < size; i++)
		if (!isalnum((unsigned char)host[i]) && (!host[i] || !strchr(".-_:", host[i])))
			size = 0;
	return method ? rbp_format("%s%s%.*s", method, size ? " " : "", size, host) : NULL;
}

static struct rbp_call_texts make_texts(struct rbp_calls *calls, const struct rbp_call_record *record,
					enum rbp_dependency library)
{
	const struct rbp_sql sql = { record->text, record->bytes, record->flags & RBP_CALL_TEXT_IS_CUT, library };
	bool keeps_sql = rbp_engine_options(calls->engine)->requests.sql;
	struct rbp_call_texts texts = { 0 };

	if (rbp_client_has_sql(record->kind)) {
		texts.operation = admit(calls, rbp_sql_operation(&sql));
		texts.statement = keeps_sql && sql.size ? admit(calls, rbp_sql_mask(&sql)) : 0;
	} else if (record->kind == RBP_CLIENT_HTTP) {
		texts.operation = admit(calls, http_operation(record));
	} else if (record->batch > 1) {
		texts.operation = admit(calls, rbp_format("PIPELINE"));
	} else if (record->objects[0]) {
		RBP_CLEANUP(rbp_free) char *name = rbp_symbols_name(calls->target->ruby, record->objects[0] >> 8);

		texts.operation = name ? admit(calls, command_name(name, strlen(name))) : 0;
	} else {
		texts.operation = admit(calls, command_name(record->text, record->bytes));
	}
	return texts;
}

struct rbp_call_texts rbp_call_texts_of(struct rbp_calls *calls, const struct rbp_call_record *record,
					enum rbp_dependency library)
{
	if (record->kind == RBP_CLIENT_HTTP && record->objects[1])
		record = rbp_http_call_read(calls->all->reader, calls->target->ruby, calls->target->id, record);
	uint64_t sort = record->kind | library << 8 | (record->batch > 1) << 16 | record->flags << 17;
	uint64_t hash =
		rbp_salted_hash(rbp_salted_hash(rbp_hash(record->text, record->bytes), sort), record->objects[0]);
	const struct operation *known = rbp_table_find(&calls->operations, &hash);

	if (known)
		return known->texts;
	if (calls->operations.count >= MAX_REMEMBERED)
		rbp_table_clear(&calls->operations);
	struct rbp_call_texts texts = make_texts(calls, record, library);

	return ((struct operation *)rbp_table_get(&calls->operations, &hash, NULL))->texts = texts;
}
