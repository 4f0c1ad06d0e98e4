#include "features/requests/calls/calls.h"

#include "features/requests/calls/budget.h"
#include "features/requests/calls/callers.h"
#include "features/requests/calls/clients.h"
#include "features/requests/calls/libraries.h"
#include "features/requests/calls/rows.h"
#include "features/requests/calls/sites.h"
#include "features/requests/calls/sqlite.h"
#include "features/requests/calls/texts.h"
#include "profile/statistics.h"

#define CLIENT_PEER "client"

struct rbp_all_calls *rbp_all_calls_new(struct rbp_engine *engine, struct rbp_reader *reader,
					const struct rbp_table *roots)
{
	struct rbp_all_calls *all = rbp_alloc(1, sizeof(*all));

	*all = (struct rbp_all_calls){ .engine = engine, .reader = reader, .roots = roots };
	return all;
}

void rbp_all_calls_free(struct rbp_all_calls **all)
{
	rbp_sqlite_files_free(*all);
	rbp_free(all);
}

struct rbp_calls *rbp_calls_new(struct rbp_all_calls *all, const struct rbp_target *target, struct rbp_lookup *lookup,
				const struct rbp_calls *parent)
{
	struct rbp_calls *calls = rbp_alloc(1, sizeof(*calls));

	*calls = (struct rbp_calls){ .all = all,
				     .engine = all->engine,
				     .target = target,
				     .lookup = lookup,
				     .sites = RBP_TABLE(struct site, id),
				     .callers = RBP_TABLE(struct caller, tid),
				     .budget.since_ns = target->seen_ns };
	vm_of(calls)->old = target->ruby->layout.flag_old;
	rbp_texts_init(calls);
	rbp_call_rows_init(calls);
	if (parent)
		rbp_sqlite_inherit(calls, parent);
	return calls;
}

void rbp_calls_free(struct rbp_calls **calls)
{
	rbp_callers_clear(*calls);
	rbp_call_rows_clear(*calls);
	rbp_sites_clear(*calls);
	rbp_texts_clear(*calls);
	rbp_sqlite_leave(*calls);
	rbp_free(calls);
}

static bool call_is_valid(const struct rbp_call_record *record, size_t size)
{
	size_t head = offsetof(struct rbp_call_record, text);

	return size >= head && size <= sizeof(*record) && size - head == record->bytes &&
	       record->method_bytes <= record->bytes && record->kind < RBP_CLIENT_KINDS && record->weight;
}

bool rbp_calls_record_is_valid(const struct rbp_record *record, size_t size)
{
	switch (record->kind) {
	case RBP_RECORD_CALL:
		return call_is_valid((const void *)record, size);
	case RBP_RECORD_CALL_TIME:
		return size == sizeof(struct rbp_call_time_record);
	case RBP_RECORD_PEER:
		return size == sizeof(struct rbp_peer_record);
	default:
		return record->kind == RBP_RECORD_CALL_SITE;
	}
}

void rbp_calls_take(struct rbp_calls *calls, const struct rbp_record *record)
{
	const void *whole = record;

	if (record->kind == RBP_RECORD_PEER) {
		rbp_peer_take(calls, whole);
	} else if (record->kind == RBP_RECORD_CALL_TIME) {
		rbp_caller_take_time(calls, whole);
	} else {
		calls->sqlite.is_used |= ((const struct rbp_call_record *)whole)->flags & RBP_CALL_IN_PROCESS;
		rbp_budget_note_call(calls, whole);
		rbp_caller_take_call(calls, whole);
	}
}

static void take_site(struct rbp_calls *calls, const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;

	rbp_clients_take(calls, observation);
	rbp_site_take(calls, observation);
	rbp_budget_note_walk(calls);
	rbp_caller_of(calls, record->header.tid);
	const struct site *site = rbp_site_find(calls, record->requests.site);

	/* A library that has only just been loaded connects before its first call. */
	if (site && site->library != RBP_OTHER_DEPENDENCY && !site->has_client)
		rbp_clients_seek(calls);
}

struct awaited {
	uint64_t peer; /* or 0 */
	bool is_latest_call;
};

/* The kernel has noted it, unless the wait began before the recording. */
static struct awaited awaited_by(const struct rbp_calls *calls, const struct rbp_walk_record *record)
{
	struct rbp_thread thread;

	if (record->walker != RBP_NO_WALKER)
		return (struct awaited){ record->requests.peer, record->requests.awaits_call };
	if (!rbp_capture_get_thread(rbp_engine_capture(calls->engine), rbp_engine_sleeper(calls->engine), &thread) ||
	    thread.offcpu.start_ns != record->offcpu.start_ns)
		return (struct awaited){ 0 };
	return (struct awaited){ thread.requests.call.wait_peer, rbp_call_is_awaited(&thread.requests.call) };
}

/* `id` is that of the peer, or 0. */
static void label_wait(struct rbp_calls *calls, struct rbp_observation *observation, uint64_t id)
{
	struct rbp_profile *profile = profile_of(calls);
	enum rbp_dependency dependency = rbp_library_of(profile, observation->stack);

	if (id == RBP_PEER_CLIENT) {
		observation->context.peer = rbp_profile_string(profile, CLIENT_PEER);
		dependency = RBP_OTHER_DEPENDENCY;
	} else if (id) {
		struct peer *peer = rbp_peer_find(calls, id);

		observation->context.peer = peer ? peer->name : 0;
		dependency = rbp_peer_dependency(peer, dependency);
	}
	if (id || dependency != RBP_OTHER_DEPENDENCY)
		observation->context.dependency = rbp_profile_string(profile, rbp_dependency_names[dependency]);
}

/* No event ends a statement of SQLite's, so its time is that of the samples in it. */
static void sample_sqlite(struct rbp_calls *calls, const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	bool is_tick = record->header.kind == RBP_RECORD_TICK;

	if ((!is_tick && record->header.kind != RBP_RECORD_OFFCPU_START) || record->walker == RBP_NO_WALKER ||
	    rbp_walk_is_collecting(record) || !rbp_stack_is_in_sqlite(profile_of(calls), observation->stack))
		return;
	struct caller *caller = rbp_caller_of(calls, record->header.tid);
	struct site site = rbp_site_of(calls, observation);

	calls->sqlite.is_used = true;
	if (is_tick)
		rbp_caller_take_sqlite(calls, caller, &site, record->requests.start_ns,
				       &(struct amount){ .ns[RBP_RUNNING] = (int64_t)record->period_ns });
	else if (observation->state != RBP_GVL_WAIT)
		caller->wait = (struct sqlite_wait){ record->offcpu.start_ns, record->requests.start_ns, site,
						     observation->state };
}

void rbp_calls_observe(struct rbp_calls *calls, struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	bool waits = record->header.kind == RBP_RECORD_OFFCPU_START && observation->state == RBP_IO;
	struct awaited awaited = waits ? awaited_by(calls, record) : (struct awaited){ 0 };

	if (record->walker != RBP_NO_WALKER && record->requests.site)
		take_site(calls, observation);
	if (waits)
		label_wait(calls, observation, awaited.peer);
	if (calls->sqlite.place)
		sample_sqlite(calls, observation);
	struct caller *caller = rbp_table_find(&calls->callers, &record->header.tid);

	if (!caller)
		return;
	caller->thread_name = observation->name ? observation->name : caller->thread_name;
	caller->latest.blocked_ns = awaited.is_latest_call ? record->offcpu.start_ns : 0;
}

void rbp_calls_wake(struct rbp_calls *calls, const struct rbp_offcpu_record *record)
{
	struct caller *caller = rbp_table_find(&calls->callers, &record->header.tid);
	struct amount amount = { 0 };

	if (caller)
		caller->latest.blocked_ns = 0;
	if (!caller || !caller->wait.start_ns || caller->wait.start_ns != record->offcpu.start_ns)
		return;
	amount.ns[caller->wait.state] =
		(int64_t)(rbp_excess(record->offcpu.ready_ns, record->offcpu.start_ns) * record->offcpu.scale);
	rbp_caller_take_sqlite(calls, caller, &caller->wait.site, caller->wait.request_ns, &amount);
}

void rbp_calls_poll(struct rbp_calls *calls, uint64_t now)
{
	rbp_sites_recover(calls);
	rbp_budget_review(calls, now);
}

void rbp_calls_describe(const struct rbp_calls *calls, enum rbp_socket_view view, struct rbp_profile *to)
{
	const char *reasons[] = { rbp_sqlite_unseen(calls), view == RBP_SEES_NO_SOCKETS ? "no_socket_hook" : NULL,
				  view == RBP_SEES_TCP && calls->has_unix_peer ? "unix_socket" : NULL };

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (reasons[i])
			rbp_stat_put_text(to, calls->target->pid, RBP_STAT_PROCESS_CALLS_UNSEEN, reasons[i]);
}

void rbp_calls_flush(struct rbp_calls *calls)
{
	rbp_callers_flush(calls, calls->target->is_closing);
	rbp_call_rows_flush(calls);
	rbp_texts_flush(calls);
	calls->sqlite.is_used = calls->sqlite.was_paused = false;
}

void rbp_calls_checkpoint(struct rbp_calls *calls)
{
	if (calls->target->ended_ns)
		rbp_callers_flush(calls, true);
	rbp_call_rows_checkpoint(calls);
}

void rbp_calls_renew(struct rbp_calls *calls, struct rbp_copier *copier)
{
	/* A call that is waiting for more time still needs its peer. */
	RBP_TABLE_EACH(struct caller, caller, &calls->callers)
		rbp_peer_find(calls, caller->latest.peer);
	rbp_callers_renew(calls, copier);
	rbp_sites_renew(calls, copier);
	rbp_texts_renew(calls, copier);
}
