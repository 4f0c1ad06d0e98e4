#include "features/requests/calls/libraries.h"

#include "features/requests/calls/clients.h"
#include "profile/names.h"
#include "profile/waits.h"

#define MAX_FRAMES 64 /* from the leaf */

struct library {
	const char *prefix; /* of its frames' names */
	enum rbp_dependency dependency;
	bool has_client; /* through which all of its calls go */
};

static const struct library libraries[] = {
	{ "PG::", RBP_POSTGRES, false },    { "PG.", RBP_POSTGRES, false },	   { "Mysql2::", RBP_MYSQL, false },
	{ "Trilogy", RBP_MYSQL, false },    { "SQLite3::", RBP_SQLITE, false },	   { "Redis::", RBP_REDIS, true },
	{ "Redis#", RBP_REDIS, true },	    { "RedisClient", RBP_REDIS, true },	   { "Hiredis::", RBP_REDIS, true },
	{ "Dalli::", RBP_MEMCACHED, true }, { "Memcached", RBP_MEMCACHED, false }, { "Net::HTTP", RBP_HTTP, true },
	{ "Excon::", RBP_HTTP, false },	    { "HTTP::", RBP_HTTP, false },	   { "HTTPX::", RBP_HTTP, false },
	{ "HTTPClient", RBP_HTTP, false },  { "Ethon::", RBP_HTTP, false },	   { "Curl::", RBP_HTTP, false },
	{ "Patron::", RBP_HTTP, false },
};

/* Any library can run these. */
static const char *const plumbing[] = {
	"IO#",
	"IO.",
	"IO::",
	"BasicSocket",
	"Socket",
	"IPSocket",
	"TCPSocket",
	"UNIXSocket",
	"Addrinfo",
	"OpenSSL::",
	"Net::BufferedIO",
	"Net::Protocol",
	"Net::WriteAdapter",
	"Kgio",
	"Timeout",
	"Kernel",
	"Class#new",
	"Array#",
	"Hash#",
	"Integer#",
	"Enumerable#",
	"Monitor",
	"Thread.",
	"Thread::Mutex",
	"Mutex#",
	"Resolv",
};

/* These make all their statements through a client. */
static const char *const mappers[] = { "ActiveRecord::", "Sequel::" };

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rbp_starts_with(name, prefixes[i]))
			return true;
	return false;
}

static const struct library *library_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
		if (rbp_starts_with(name, libraries[i].prefix))
			return &libraries[i];
	return NULL;
}

static const char *name_at(const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_name_without_block(rbp_profile_leaf_name(profile, stack));
}

static uint32_t caller_of(const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_profile_stack_at(profile, stack)->parent;
}

/* The frames at the leaf that are plumbing, or are of one library. */
struct leaf {
	const struct library *library; /* or NULL */
	uint32_t user; /* the stack up to the frame that called them */
	uint32_t connecting; /* the stack up to the innermost that connects or disconnects; or 0 */
};

static bool connects(const char *name)
{
	static const char *const methods[] = { "#initialize", "#close", "#finish" };
	const char *method = strchrnul(name, '#');

	/* SQLite makes an object for each statement. */
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (strcmp(method, methods[i]) == 0)
			return strcmp(name, "SQLite3::Statement#initialize") != 0;
	return rbp_method_has_word(name, "connect");
}

/* A library's frames further out say nothing, as it may have called a block of the application's. */
static struct leaf leaf_of(const struct rbp_profile *profile, uint32_t stack)
{
	struct leaf leaf = { .user = stack };

	for (int i = 0; leaf.user && i < MAX_FRAMES; i++, leaf.user = caller_of(profile, leaf.user)) {
		const char *name = name_at(profile, leaf.user);
		const struct library *library = library_named(name);

		if (library ? leaf.library && leaf.library->dependency != library->dependency
			    : !starts_with_any(name, plumbing, ARRAY_SIZE(plumbing)))
			break;
		leaf.library = leaf.library ? leaf.library : library;
		leaf.connecting = leaf.connecting || !connects(name) ? leaf.connecting : leaf.user;
	}
	return leaf;
}

enum rbp_dependency rbp_library_of(const struct rbp_profile *profile, uint32_t stack)
{
	const struct library *library = leaf_of(profile, stack).library;

	return library ? library->dependency : RBP_OTHER_DEPENDENCY;
}

static enum rbp_client_family family_of(enum rbp_dependency dependency)
{
	if (dependency == RBP_REDIS)
		return RBP_SPEAKS_REDIS;
	if (dependency == RBP_MEMCACHED)
		return RBP_SPEAKS_MEMCACHED;
	return dependency == RBP_HTTP ? RBP_SPEAKS_HTTP : RBP_SPEAKS_SQL;
}

/* The part of the stack that ends in this method; or 0. */
static uint32_t up_to(const struct rbp_profile *profile, uint32_t stack, uint32_t name)
{
	for (int i = 0; stack && i < MAX_FRAMES; i++, stack = caller_of(profile, stack))
		if (rbp_profile_function_at(profile, rbp_profile_leaf(profile, stack))->name == name)
			return stack;
	return 0;
}

/* Cuts the site's stack at its client, if that is of this family. Returns the client, or NULL. */
static const struct rbp_client_method *cut_at_client(const struct rbp_profile *profile,
						     const struct rbp_observation *observation,
						     enum rbp_client_family family, struct site *site)
{
	const struct rbp_client_method *client = NULL;

	for (size_t i = observation->tagged_count; i-- && (!client || client->kind == RBP_CLIENT_INNER_SQL);) {
		const struct rbp_client_method *method = rbp_client_of(&observation->tagged[i]);
		uint32_t stack = method ? up_to(profile, observation->stack, observation->tagged[i].name) : 0;

		if (!method)
			continue;
		if (!stack || method->family != family)
			break;
		client = method;
		site->stack = stack;
		site->caller = caller_of(profile, stack);
	}
	return client;
}

/* Would a call of this library have gone through a client that the kernel knows? */
static bool bypasses_client(const struct rbp_calls *calls, const struct leaf *leaf)
{
	return leaf->library && rbp_clients_have(calls, family_of(leaf->library->dependency)) &&
	       (leaf->library->has_client ||
		(family_of(leaf->library->dependency) == RBP_SPEAKS_SQL &&
		 starts_with_any(name_at(profile_of(calls), leaf->user), mappers, ARRAY_SIZE(mappers))));
}

/*
 * SQLite's probe sees a statement twice if it is both prepared and reset. The gem's `query` does both. And an
 * application that prepares one itself resets it each time that it runs it.
 */
static bool is_spare_hit(const struct rbp_profile *profile, uint32_t stack, const struct rbp_client_method *client,
			 const struct site *site)
{
	uint32_t caller = caller_of(profile, stack);

	if (strcmp(name_at(profile, stack), "SQLite3::Statement#reset!") == 0)
		return strcmp(name_at(profile, caller_of(profile, caller)), "SQLite3::Database#query") == 0;
	return client && client->kind == RBP_CLIENT_INNER_SQL &&
	       !rbp_starts_with(name_at(profile, site->caller), "SQLite3::");
}

struct site rbp_site_of(const struct rbp_calls *calls, const struct rbp_observation *observation)
{
	const struct rbp_profile *profile = profile_of(calls);
	struct leaf leaf = leaf_of(profile, observation->stack);
	struct site site = { .stack = observation->stack,
			     .library = leaf.library ? leaf.library->dependency : RBP_OTHER_DEPENDENCY };
	const struct rbp_client_method *client =
		leaf.library ? cut_at_client(profile, observation, family_of(site.library), &site) : NULL;

	/* A command that a library gives as it connects is a call like any other. A stack's id is above its caller's.
	 */
	bool is_connecting = leaf.connecting > (client ? site.stack : 0);

	site.has_client = client;
	site.is_call = !is_connecting && !is_spare_hit(profile, observation->stack, client, &site) &&
		       (client || !bypasses_client(calls, &leaf));
	/* The kernel counts ActiveRecord's statement at its first send, whatever that is for. */
	site.is_call |= client && client->kind == RBP_CLIENT_LOG;
	return site;
}

bool rbp_stack_is_in_sqlite(const struct rbp_profile *profile, uint32_t stack)
{
	const struct rbp_function *leaf = rbp_profile_function_at(profile, rbp_profile_leaf(profile, stack));

	/* The gem's handler for a busy database sleeps in Ruby. Its other Ruby code is only a client's. */
	if (strcmp(name_at(profile, stack), "Kernel#sleep") == 0)
		return rbp_starts_with(name_at(profile, caller_of(profile, stack)), "SQLite3::");
	/* A reset does next to nothing, so its time is that of the probe in it. */
	return !leaf->start_line && strcmp(name_at(profile, stack), "SQLite3::Statement#reset!") != 0 &&
	       rbp_starts_with(name_at(profile, stack), "SQLite3::");
}
