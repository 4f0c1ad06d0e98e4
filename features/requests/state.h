/* What the requests feature keeps. */
#pragma once
#include "engine/services.h"
#include "features/requests/calls/calls.h"
#include "features/requests/hooks.h"
#include "features/requests/keeper.h"
#include "features/requests/markers.h"
#include "features/requests/names.h"
#include "features/requests/story.h"

struct requests {
	struct rbp_engine *engine;
	struct rbp_reader *reader; /* the engine's own may hold the record at hand */
	enum rbp_socket_view view;
	struct rbp_keeper keeper;
	struct rbp_table roots;
	struct rbp_all_calls *calls;
	struct losses {
		uint64_t requests, calls;
	} lost, lost_before; /* as last read; as this period began */
	struct request_counts {
		uint64_t unnamed;
		uint32_t endpoints;
	} counts; /* of this period */
	struct {
		bool thinned, paused;
	} warned;
};

/* Why some requests of a process may have passed unseen. */
enum unseen {
	UNSEEN_NO_PROBE,
	UNSEEN_PROBE_PAUSED,
	UNSEEN_NO_SOCKET_HOOK,
	UNSEEN_UNIX_SOCKET,
	UNSEEN_MN_THREADS,
	UNSEEN_CAUSES,
};

/* A request that has yet to end. Names and stacks are the profile's. */
struct open_request {
	uint32_t tid;
	uint64_t start_ns; /* 0 while only a poll or an early walk has seen it */
	uint64_t id; /* for its pending contexts: its start, or the time of that walk */
	uint64_t next_id; /* of the thread's next request, if an early walk has seen that; or 0 */
	bool is_pending; /* the account has some of those */
	bool has_stand_in; /* as a holder, in the stories of others */
	uint64_t taken_before; /* the keeper's `taken` when it got that */
	bool is_routed; /* `names.own` will not change */
	bool has_path; /* `path` is all that is known of it so far */
	bool is_named_by_stack; /* for its action, which its env does not show */
	bool follows_idle; /* the last wait that was seen of its thread was outside any request */
	struct rbp_request_names names;
	uint32_t thread_name;
	uint64_t trace_id[2];
	int64_t due_ns; /* of a job, since the Unix epoch; or 0 */
	struct {
		uint64_t start_ns; /* 0 if it is in none, or that has no stack */
		uint64_t running_ns; /* of the request, before it */
		uint64_t end_ns; /* of the last that ended */
		uint32_t stack;
		enum rbp_state state;
	} wait;
	/* Where a wait's stack has shown it to be in another state than the kernel said. */
	int64_t moved_ns[RBP_STATES];
	struct rbp_story story;
	struct rbp_request_name path;
};

struct requests_target {
	struct requests *shared;
	struct rbp_engine *engine;
	const struct rbp_target *target;

	struct rbp_markers markers;
	struct {
		uint64_t last_ns, clients_ns; /* of the last for markers, and of the last for clients */
		uint64_t changed_ns; /* of the last that found a table of constants or methods changed */
		uint32_t readings; /* the lookup's, after the last */
		bool has_run; /* the process, since the last */
		uint64_t marked_ns; /* when the kernel first had a marker of its */
		uint32_t generation; /* of the VM, when the kernel was last told of its markers */
	} search;

	struct rbp_namer namer;
	struct rbp_table names, endpoints; /* of this period: see endpoints.c */
	uint32_t paths; /* of those endpoints, how many are named for a path */
	enum {
		NAMED_BY_NOTHING_YET,
		NAMED_BY_PATHS, /* requests have ended, and none had a route */
		NAMED_BY_ROUTES,
	} naming;
	bool has_tracer, has_gc_clock;

	struct rbp_table open; /* struct open_request */
	struct rbp_table idle; /* the threads that were last seen to wait outside any request */
	struct rbp_tallies tallies, unsaved;
	struct rbp_calls *calls;
	uint32_t served; /* a bit for each marker that has had a request */
	uint32_t unseen; /* likewise for each enum unseen, in this period */
	bool has_mn_requests;

	struct {
		bool is_added, is_wanted;
		uint64_t paused_until_ns;
		uint64_t paid_ns; /* when its spare hits will have been paid for */
	} probe;

	struct {
		uint64_t since_ns, count; /* of requests, since the scale was last reviewed */
	} pace;
};

static inline const struct rbp_marker *marker_of(const struct requests_target *own, uint32_t index)
{
	return &own->target->ruby->vm.requests.markers[index];
}

static inline struct rbp_marked_method method_of(const struct requests_target *own, uint32_t index)
{
	return rbp_marked_method(own->markers.needs, marker_of(own, index));
}
