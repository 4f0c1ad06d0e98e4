#include "features/requests/calls/callers.h"

#include "features/requests/calls/rows.h"
#include "features/requests/calls/sites.h"
#include "features/requests/calls/texts.h"
#include "profile/names.h"

#define MAX_CALLERS (2 * RBP_MAX_THREADS)
#define MAX_LIKE_CALLS 1024 /* of one request */
#define MAX_KEPT_CALLS 100 /* likewise */
#define MAX_CALL_NS (1LL << 46)

static const enum rbp_state states[RBP_CALL_STATES] = { [RBP_CALL_IO] = RBP_IO,
							[RBP_CALL_RUNNABLE] = RBP_RUNNABLE,
							[RBP_CALL_GVL_WAIT] = RBP_GVL_WAIT,
							[RBP_CALL_RUNNING] = RBP_RUNNING,
							[RBP_CALL_UNKNOWN] = RBP_UNKNOWN };

static void count_request(struct rbp_calls *calls, struct caller *caller, struct rbp_request_names names)
{
	if (caller->made.count && !names.own)
		names.own = rbp_profile_string(profile_of(calls), RBP_OTHER_ENDPOINTS);
	RBP_TABLE_EACH(struct like_calls, like, &caller->made)
		rbp_call_rows_add(calls, like, (struct rbp_call_owner){ .names = names });
}

static void end_request(struct rbp_calls *calls, struct caller *caller, struct rbp_request_names names)
{
	count_request(calls, caller, names);
	rbp_table_clear(&caller->made);
	caller->request_ns = 0;
}

static void add(struct rbp_calls *calls, struct caller *caller, uint64_t request_ns, struct like_calls *news)
{
	if (!request_ns) {
		rbp_call_rows_add(calls, news, (struct rbp_call_owner){ .thread_name = caller->thread_name });
		return;
	}
	/* The record of the last one's end was lost. */
	if (caller->request_ns != request_ns)
		end_request(calls, caller, (struct rbp_request_names){ 0 });
	caller->request_ns = request_ns;
	if (caller->made.count >= MAX_LIKE_CALLS && !rbp_table_find(&caller->made, &news->call)) {
		news->call =
			(struct rbp_call){ .stack = rbp_profile_push_name(profile_of(calls), 0, RBP_FRAME_OTHER_CALLS),
					   .dependency = news->call.dependency,
					   .batch = 1 };
		news->round_trips = 0;
	}
	struct like_calls *like = rbp_table_get(&caller->made, &news->call, NULL);

	like->first_ns = like->first_ns ? like->first_ns : news->first_ns;
	like->round_trips += news->round_trips;
	like->is_estimate |= news->is_estimate;
	rbp_amount_add(&like->all, &news->all);
}

/* NULL if it is not known. The walk that tells of it can come after the call. */
static const struct site *latest_site(struct rbp_calls *calls, struct caller *caller)
{
	const struct site *site = caller->latest.site.is_known ? NULL : rbp_site_find(calls, caller->latest.site.id);

	if (site)
		caller->latest.site = *site;
	return caller->latest.site.is_known ? &caller->latest.site : NULL;
}

/* Passes on what the latest call has so far. */
static void settle_latest(struct rbp_calls *calls, struct caller *caller)
{
	if (!caller->latest.amount.count && !rbp_amount_ns(&caller->latest.amount))
		return;
	const struct site *site = latest_site(calls, caller);
	struct peer *peer = rbp_peer_find(calls, caller->latest.peer);
	bool has_client = !site || site->has_client;
	enum rbp_dependency library = site ? site->library : RBP_OTHER_DEPENDENCY;
	struct like_calls like = {
		.call = { .stack = site ? site->stack : rbp_profile_push_name(profile_of(calls), 0, RBP_FRAME_LOST),
			  .dependency = caller->latest.peer ? rbp_peer_dependency(peer, library) : RBP_SQLITE,
			  .peer = peer ? peer->name : 0,
			  .batch = has_client ? caller->latest.batch : 1 },
		.first_ns = caller->latest.start_ns,
		.all = caller->latest.amount,
		.is_estimate = caller->latest.weight > 1
	};

	/* A database's connection that is freed says goodbye, on whatever stack a collection or the exit has. */
	bool is_goodbye = library == RBP_OTHER_DEPENDENCY && peer && peer->has_library &&
			  (peer->dependency == RBP_POSTGRES || peer->dependency == RBP_MYSQL) &&
			  !rbp_amount_ns(&like.all);

	if ((site && (!site->is_call || is_goodbye)) || (peer && peer->is_datagram)) {
		like.all.count = 0;
		like.call.batch = 1;
	} else if (has_client) {
		like.call.operation = caller->latest.operation;
		like.call.statement = caller->latest.statement;
	}
	like.round_trips = like.all.count > 0;
	like.all.count *= like.call.batch;
	calls->has_missed |= !site;
	caller->latest.amount = (struct amount){ 0 };
	add(calls, caller, caller->latest.request_ns, &like);
}

static void remove_caller(struct rbp_calls *calls, struct caller *caller)
{
	uint32_t tid = caller->tid;

	settle_latest(calls, caller);
	end_request(calls, caller, (struct rbp_request_names){ 0 });
	rbp_table_remove(&calls->callers, &tid);
}

/* Nothing tells that a thread has ended. So when there are too many, those that seem to have done so make way. */
static void make_room(struct rbp_calls *calls)
{
	uint64_t mean_ns = 0;

	RBP_TABLE_EACH(struct caller, caller, &calls->callers)
		mean_ns += caller->latest.start_ns / MAX_CALLERS + 1;
	for (uint32_t i = calls->callers.count; i--;) {
		struct caller *caller = rbp_table_at(&calls->callers, i);

		if (caller->latest.start_ns <= mean_ns && !caller->made.count && !caller->latest.blocked_ns)
			remove_caller(calls, caller);
	}
	while (calls->callers.count > MAX_CALLERS - MAX_CALLERS / 8)
		remove_caller(calls, rbp_table_at(&calls->callers, calls->callers.count - 1));
}

struct caller *rbp_caller_of(struct rbp_calls *calls, uint32_t tid)
{
	struct caller *caller = rbp_table_find(&calls->callers, &tid);

	if (caller)
		return caller;
	if (calls->callers.count >= MAX_CALLERS)
		make_room(calls);
	caller = rbp_table_get(&calls->callers, &tid, NULL);
	caller->made = RBP_TABLE(struct like_calls, call);
	return caller;
}

static void add_time(struct caller *caller, const struct rbp_call_time_record *record)
{
	for (int state = 0; state < RBP_CALL_STATES; state++) {
		uint64_t ns = rbp_excess(record->ns[state], state == RBP_CALL_IO ? caller->latest.advanced_ns : 0);

		rbp_value_add(&caller->latest.amount.ns[states[state]],
			      caller->latest.weight * (int64_t)RBP_MIN(ns, (uint64_t)MAX_CALL_NS));
	}
	caller->latest.blocked_ns = caller->latest.advanced_ns = 0;
}

/* The kernel tells of a wait when that ends, which may be after this period or never. */
static void add_open_wait(const struct rbp_calls *calls, struct caller *caller)
{
	struct latest_call *latest = &caller->latest;
	uint64_t ns = latest->blocked_ns ? rbp_excess(rbp_engine_now(calls->engine), latest->blocked_ns) : 0;

	if (ns <= latest->advanced_ns)
		return;
	rbp_value_add(&latest->amount.ns[RBP_IO], latest->weight * (int64_t)(ns - latest->advanced_ns));
	latest->advanced_ns = ns;
}

void rbp_caller_take_time(struct rbp_calls *calls, const struct rbp_call_time_record *record)
{
	add_time(rbp_caller_of(calls, record->header.tid), record);
}

void rbp_caller_take_call(struct rbp_calls *calls, const struct rbp_call_record *record)
{
	struct caller *caller = rbp_caller_of(calls, record->before.header.tid);
	const struct site *site = rbp_site_find(calls, record->site);
	struct rbp_call_texts texts = { 0 };

	add_time(caller, &record->before);
	/* The time that follows is still that of the statement before. */
	if ((record->flags & RBP_CALL_IN_PROCESS) && site && !site->is_call && site->has_client)
		return;
	settle_latest(calls, caller);
	if (record->kind != RBP_NO_CLIENT && (!site || site->has_client))
		texts = rbp_call_texts_of(calls, record, site ? site->library : RBP_OTHER_DEPENDENCY);
	caller->latest = (struct latest_call){ .weight = record->weight,
					       .batch = RBP_MAX(record->batch, 1),
					       .operation = texts.operation,
					       .statement = texts.statement,
					       .site = site ? *site : (struct site){ .id = record->site },
					       .peer = record->peer,
					       .start_ns = record->before.header.time_ns,
					       .request_ns = record->request_ns,
					       .amount.count = record->flags & RBP_CALL_GOES_ON ? 0 : record->weight };
}

/* The probe sees a statement just before it runs. One that it did not see goes by its stack alone. */
void rbp_caller_take_sqlite(struct rbp_calls *calls, struct caller *caller, const struct site *site,
			    uint64_t request_ns, const struct amount *amount)
{
	const struct site *latest = caller->latest.peer ? NULL : latest_site(calls, caller);

	if (latest && site->caller && latest->caller == site->caller && caller->latest.request_ns == request_ns) {
		rbp_amount_add(&caller->latest.amount, amount);
		return;
	}
	settle_latest(calls, caller);
	add(calls, caller, request_ns,
	    &(struct like_calls){ .call = { .stack = site->stack, .dependency = RBP_SQLITE, .batch = 1 },
				  .all = *amount });
}

/* NULL if the request has made no calls. */
static struct caller *settled_caller(struct rbp_calls *calls, uint32_t tid, uint64_t start_ns)
{
	struct caller *caller = start_ns ? rbp_table_find(&calls->callers, &tid) : NULL;

	if (caller && caller->latest.request_ns == start_ns)
		settle_latest(calls, caller);
	return caller && caller->request_ns == start_ns ? caller : NULL;
}

static int longest_first(const void *a, const void *b)
{
	return RBP_COMPARE(((const struct rbp_kept_calls *)b)->ns, ((const struct rbp_kept_calls *)a)->ns);
}

/* Past the limit, the shortest keep only their dependency. */
static void trim_kept(struct rbp_calls *calls, struct rbp_kept_request *kept)
{
	struct rbp_kept_calls rest[RBP_DEPENDENCIES] = { 0 };

	RBP_VEC_SORT(&kept->calls, longest_first);
	while (kept->calls.count > MAX_KEPT_CALLS) {
		const struct rbp_kept_calls *last = &kept->calls.items[--kept->calls.count];

		rbp_value_add(&rest[last->call.dependency].count, last->count);
		rbp_value_add(&rest[last->call.dependency].ns, last->ns);
	}
	for (uint32_t dependency = 0; dependency < RBP_DEPENDENCIES; dependency++) {
		if (!rest[dependency].count)
			continue;
		rest[dependency].call =
			(struct rbp_call){ .stack = rbp_profile_push_name(profile_of(calls), 0, RBP_FRAME_OTHER_CALLS),
					   .dependency = dependency };
		RBP_VEC_PUSH(&kept->calls, rest[dependency]);
	}
}

void rbp_caller_keep(struct rbp_calls *calls, uint32_t tid, uint64_t start_ns, struct rbp_kept_request *kept)
{
	const struct caller *caller = settled_caller(calls, tid, start_ns);

	if (!caller)
		return;
	/* An estimate is true only of many requests together. */
	RBP_TABLE_EACH(struct like_calls, like, &caller->made)
		if (like->all.count && !like->is_estimate)
			RBP_VEC_PUSH(&kept->calls, { .call = like->call,
						     .start_ns = (int64_t)rbp_excess(like->first_ns, start_ns),
						     .count = like->all.count,
						     .ns = rbp_amount_ns(&like->all) });
	trim_kept(calls, kept);
}

void rbp_caller_count(struct rbp_calls *calls, uint32_t tid, uint64_t start_ns, struct rbp_request_names names)
{
	struct caller *caller = rbp_table_find(&calls->callers, &tid);

	if (caller)
		add_open_wait(calls, caller);
	if (settled_caller(calls, tid, start_ns))
		count_request(calls, caller, names);
}

void rbp_caller_end(struct rbp_calls *calls, uint32_t tid, uint64_t start_ns, struct rbp_request_names names)
{
	struct caller *caller = settled_caller(calls, tid, start_ns);

	if (caller)
		end_request(calls, caller, names);
}

void rbp_callers_flush(struct rbp_calls *calls, bool is_last)
{
	RBP_TABLE_EACH(struct caller, caller, &calls->callers) {
		add_open_wait(calls, caller);
		settle_latest(calls, caller);
		if (is_last)
			end_request(calls, caller, (struct rbp_request_names){ 0 });
	}
}

static void renew_made(struct caller *caller, struct rbp_copier *copier)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table old = caller->made;

	caller->made = RBP_TABLE(struct like_calls, call);
	RBP_TABLE_EACH(struct like_calls, like, &old) {
		like->call.stack = rbp_copy_stack(copier, like->call.stack);
		like->call.peer = rbp_copy_string(copier, like->call.peer);
		like->call.operation = rbp_copy_string(copier, like->call.operation);
		like->call.statement = rbp_copy_string(copier, like->call.statement);
		*(struct like_calls *)rbp_table_get(&caller->made, &like->call, NULL) = *like;
	}
}

void rbp_callers_renew(struct rbp_calls *calls, struct rbp_copier *copier)
{
	RBP_TABLE_EACH(struct caller, caller, &calls->callers) {
		caller->thread_name = rbp_copy_string(copier, caller->thread_name);
		caller->latest.operation = rbp_copy_string(copier, caller->latest.operation);
		caller->latest.statement = rbp_copy_string(copier, caller->latest.statement);
		rbp_site_renew(&caller->latest.site, copier);
		rbp_site_renew(&caller->wait.site, copier);
		renew_made(caller, copier);
	}
}

void rbp_callers_clear(struct rbp_calls *calls)
{
	RBP_TABLE_EACH(struct caller, caller, &calls->callers)
		rbp_table_clear(&caller->made);
	rbp_table_clear(&calls->callers);
}
