/* What is kept of calls. Texts and stacks are the profile's. */
#pragma once
#include "engine/services.h"
#include "features/requests/abi/records.h"
#include "features/requests/roots.h"
#include "profile/calls.h"
#include "ruby/frames/reader.h"
#include "ruby/objects/lookup.h"

/* The tables that all processes have a share of. */
enum shared_table {
	SHARED_SITES,
	SHARED_ROWS,
	SHARED_TEXTS,
	SHARED_TABLES,
};

struct rbp_all_calls {
	struct rbp_engine *engine;
	struct rbp_reader *reader;
	const struct rbp_table *roots;
	RBP_VEC(struct sqlite_file *) sqlite_files;
	uint64_t used[SHARED_TABLES];
	struct {
		bool thinned, paused;
	} warned;
};

/* What a stack says of the calls that are made on it. */
struct site {
	uint64_t id;
	uint32_t stack; /* up to its client's method, if it has one */
	uint32_t caller; /* of that method; or 0 */
	uint8_t library; /* an enum rbp_dependency, by the frames alone */
	bool has_client; /* of that library. Any other frame of a client is that of an outer call */
	bool is_call; /* rather than what a library does between its calls, such as connecting */
	bool is_known;
	bool is_used; /* since the profile was last renewed */
};

struct peer {
	uint64_t id;
	uint32_t name;
	uint8_t dependency; /* by its port, or by the library that last used it */
	bool has_library, is_datagram, is_used;
};

struct amount {
	int64_t count, ns[RBP_STATES];
};

/* The like calls of one request. */
struct like_calls {
	struct rbp_call call;
	uint64_t first_ns;
	uint64_t round_trips; /* as seen, without their weights */
	struct amount all, counted; /* the latter is in the rows already */
	bool is_estimate;
};

/* A thread that has made calls. */
struct caller {
	uint32_t tid, thread_name;
	/* Its latest call, whose time may yet grow. */
	struct latest_call {
		uint16_t weight;
		uint32_t batch, operation, statement;
		struct site site; /* as it was then. It has only its id until that is known */
		uint64_t peer, start_ns, request_ns;
		struct amount amount;
		uint64_t blocked_ns; /* since when the thread is seen to be blocked on its socket; or 0 */
		uint64_t advanced_ns; /* of that wait, what earlier periods have had */
	} latest;
	uint64_t request_ns; /* the start of the request that has made `made` */
	struct rbp_table made; /* struct like_calls */
	/* Its last sampled wait in SQLite, until that ends. */
	struct sqlite_wait {
		uint64_t start_ns, request_ns;
		struct site site;
		enum rbp_state state;
	} wait;
};

struct rbp_calls {
	struct rbp_all_calls *all;
	struct rbp_engine *engine;
	const struct rbp_target *target;
	struct rbp_lookup *lookup;

	struct rbp_table sites, peers, operations, callers;
	struct rbp_table rows, unsaved;
	uint64_t texts; /* that it has added to the profile */
	bool has_missed; /* a record had a site or a peer that it did not know */
	bool has_unix_peer;

	struct {
		const struct rbp_probe_place *place; /* NULL until SQLite is found */
		bool is_used; /* in this period */
		bool was_paused; /* likewise */
		uint64_t paused_until_ns;
	} sqlite;

	struct {
		uint64_t since_ns; /* of the last review */
		uint64_t cost_ns, probe_ns; /* since then, of the calls that were counted; and of the probe's hits */
		double debt_ns, probe_debt_ns;
	} budget;
};

static inline struct rbp_calls_vm *vm_of(const struct rbp_calls *calls)
{
	return &calls->target->ruby->vm.requests.calls;
}

static inline struct rbp_profile *profile_of(const struct rbp_calls *calls)
{
	return rbp_engine_profile(calls->engine);
}

/* May the process, which has `held` places of that table, take another? */
static inline bool take_place(struct rbp_calls *calls, enum shared_table table, uint64_t limit, uint64_t held)
{
	bool has_room = rbp_engine_has_room(calls->engine, calls->target, limit, calls->all->used[table], held);

	calls->all->used[table] += has_room;
	return has_room;
}
