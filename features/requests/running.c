#include "features/requests/running.h"

#include "features/requests/calls/callers.h"
#include "features/requests/ending.h"
#include "features/requests/endpoints.h"
#include "features/requests/reading.h"
#include "profile/names.h"

#define MAX_THREADS (2 * RBP_MAX_THREADS)
/* A request that has had no route for so long goes by its path meanwhile. */
#define UNROUTED_NS (2 * RBP_SECOND)
/* Most waits end with a moment in the queues for the GVL and a core. Those moments are summed, and get no steps. */
#define LEAST_QUEUED_NS (200 * RBP_US)
#define SAME_PLACE_NS (100 * RBP_US)

static uint32_t endpoint_of(const struct requests_target *own, const struct open_request *request)
{
	return rbp_roots_endpoint(&own->shared->roots, own->target->family, request->names);
}

/* Replaces the request's stand-in in the stories of those that it held up. */
static void name_holder(struct requests_target *own, struct open_request *request)
{
	if (!request->has_stand_in)
		return;
	uint32_t stand_in = RBP_NAME_TO_COME | request->tid, endpoint = endpoint_of(own, request);

	RBP_TABLE_EACH(struct open_request, other, &own->open)
		rbp_story_name_holder(&other->story, stand_in, endpoint);
	if (own->shared->keeper.taken != request->taken_before)
		rbp_keeper_name_holder(&own->shared->keeper, stand_in, endpoint);
	request->has_stand_in = false;
}

void rbp_running_name_holders(struct requests_target *own)
{
	RBP_TABLE_EACH(struct open_request, request, &own->open)
		name_holder(own, request);
}

/* Gives the request's waiting samples their endpoint for good. */
static void settle_name(struct requests_target *own, struct open_request *request)
{
	if (request->is_pending)
		rbp_account_name_request(own->target->account, request->id, endpoint_of(own, request), true);
	request->is_pending = false;
	name_holder(own, request);
}

static void forget(struct requests_target *own, struct open_request *request)
{
	uint32_t tid = request->tid;

	settle_name(own, request);
	rbp_caller_end(own->calls, tid, request->start_ns, request->names);
	rbp_story_clear(&request->story);
	if (request->next_id)
		*request = (struct open_request){ .tid = tid, .id = request->next_id, .is_pending = true };
	else
		rbp_table_remove(&own->open, &tid);
}

/* The thread's request that began at this time. If it had another, the record of that one's end was lost. */
static struct open_request *request_at(struct requests_target *own, uint32_t tid, uint64_t start_ns)
{
	struct open_request *request = rbp_table_find(&own->open, &tid);
	bool is_new;

	if (request && request->start_ns && request->start_ns != start_ns)
		forget(own, request);
	while (!request && own->open.count >= MAX_THREADS)
		forget(own, rbp_table_at(&own->open, 0));
	request = rbp_table_get(&own->open, &tid, &is_new);
	if (is_new && start_ns && rbp_table_find(&own->idle, &tid)) {
		request->follows_idle = true;
		rbp_table_remove(&own->idle, &tid);
	}
	/* What a poll saw may have ended since, with no event. The kernel will name this one. */
	if (start_ns && !request->start_ns && request->is_routed) {
		settle_name(own, request);
		request->is_routed = false;
		request->names = (struct rbp_request_names){ 0 };
	}
	request->start_ns = start_ns;
	request->id = request->id ? request->id : start_ns;
	return request;
}

static uint32_t holder_endpoint(struct requests_target *own, const struct rbp_charge *charge)
{
	RBP_TABLE_EACH(struct open_request, holder, &own->open) {
		if (!charge->pending || holder->id != charge->pending)
			continue;
		if (rbp_is_first_time(&holder->has_stand_in))
			holder->taken_before = own->shared->keeper.taken;
		return RBP_NAME_TO_COME | holder->tid;
	}
	return charge->endpoint;
}

static void take_charge(void *context, const struct rbp_charge *charge)
{
	struct requests_target *own = context;
	struct open_request *request = rbp_table_find(&own->open, &charge->tid);

	if (request && request->start_ns && charge->start_ns >= request->start_ns && charge->weight_ns > 0)
		rbp_story_holder(&request->story,
				 (struct rbp_piece){ .start_ns = (int64_t)(charge->start_ns - request->start_ns),
						     .ns = charge->weight_ns,
						     .stack = charge->stack,
						     .state = charge->state,
						     .endpoint = holder_endpoint(own, charge),
						     .thread_name = charge->thread_name });
}

void rbp_running_init(struct requests_target *own)
{
	own->open = RBP_TABLE(struct open_request, tid);
	own->idle = RBP_SET(uint32_t);
	rbp_account_listen(own->target->account, take_charge, own);
}

static void take_name(struct requests_target *own, struct open_request *request, const struct rbp_request_name *name)
{
	bool is_routed = name->source != RBP_NAME_BY_PATH;

	if (request->is_routed || name->source == RBP_NO_NAME || (request->is_named_by_stack && !is_routed))
		return;
	request->is_named_by_stack = false;
	request->is_routed = is_routed;
	request->has_path = !is_routed;
	if (is_routed && name->source != RBP_NAME_BY_JOB)
		own->naming = NAMED_BY_ROUTES;
	if (!is_routed) {
		request->names.own = 0;
		memcpy(&request->path, name, offsetof(struct rbp_request_name, texts) + name->bytes);
		return;
	}
	request->names.own = rbp_endpoints_name(own, name);
	request->due_ns = name->source == RBP_NAME_BY_JOB ? rbp_name_due_ns(name) : 0;
	if (!own->has_tracer)
		settle_name(own, request);
}

/* Only now does its path take up a name, of which a request that is soon routed would have had no use. */
static void name_by_path(struct requests_target *own, struct open_request *request)
{
	if (request->has_path && !request->names.own)
		request->names.own = rbp_endpoints_name(own, &request->path);
}

static void set_marker(struct requests_target *own, struct open_request *request, uint32_t marker)
{
	if (request->is_routed || marker_of(own, marker)->kind != RBP_MARKS_CALL)
		return;
	request->names.own = rbp_profile_string(rbp_engine_profile(own->engine), method_of(own, marker).name);
	request->is_routed = true;
}

/* A walk that user space made of a sleeping thread. The kernel may have said nothing of its request yet. */
static struct open_request *polled_request(struct requests_target *own, const struct rbp_walk_record *record,
					   bool is_marked)
{
	struct open_request *request = rbp_table_find(&own->open, &record->header.tid);
	struct rbp_request_name name;

	if (!is_marked || (request && request->is_routed))
		return request;
	int marker = rbp_request_read(own->shared->reader, own->target->ruby, own->target->id, record->view.ec, &name);

	if (marker < 0 || !rbp_engine_sleeper_is_still(own->engine))
		return request;
	request = request_at(own, record->header.tid, request ? request->start_ns : 0);
	request->id = request->id ? request->id : record->header.time_ns;
	set_marker(own, request, marker);
	take_name(own, request, &name);
	return request;
}

static struct open_request *observed_request(struct requests_target *own, const struct rbp_walk_record *record,
					     bool is_marked)
{
	if (record->walker == RBP_NO_WALKER)
		return polled_request(own, record, is_marked);
	struct open_request *request = NULL;

	if (record->requests.start_ns) {
		request = request_at(own, record->header.tid, record->requests.start_ns);
		set_marker(own, request, record->requests.marker);
	} else if ((request = rbp_table_find(&own->open, &record->header.tid))) {
		forget(own, RBP_TAKE(request));
	}
	return request;
}

/* A controller that is itself the Rack application has no route to give its action, but a stack can. */
static bool adds_action(const struct rbp_profile *profile, uint32_t own, uint32_t from_stack)
{
	const char *class = rbp_profile_text(profile, own), *action = rbp_profile_text(profile, from_stack);

	return own && rbp_starts_with(action, class) && action[strlen(class)] == '#';
}

static void label(struct requests_target *own, struct open_request *request, struct rbp_observation *observation)
{
	struct rbp_context *context = &observation->context;

	own->has_tracer |= context->span_id != 0;
	if (context->span_id)
		memcpy(request->trace_id, context->trace_id, sizeof(request->trace_id));
	if (context->endpoint_is_final)
		return;
	if (context->resource)
		request->names.root = context->resource;
	else if (!request->names.root &&
		 adds_action(rbp_engine_profile(own->engine), request->names.own, context->endpoint))
		request->names.root = context->endpoint;
	/* Middleware can pass a copy of the env on. */
	if (!request->is_routed && context->endpoint_is_action && rbp_is_first_time(&request->is_named_by_stack))
		request->names.own = context->endpoint;
	if (own->naming == NAMED_BY_PATHS)
		name_by_path(own, request);
	if (request->names.own || request->names.root)
		context->endpoint = endpoint_of(own, request);
	/* A root span may yet rename it. */
	if (request->is_routed && !own->has_tracer && !observation->incomplete)
		return;
	context->pending = request->id;
	request->is_pending = true;
}

/* The kernel has yet to begin the request that the stack is in. `last` is the one that it has yet to end, or NULL. */
static void label_early(struct requests_target *own, struct open_request *last, struct rbp_observation *observation)
{
	const struct rbp_record *header = &observation->record->header;
	struct open_request *request = last ? last : request_at(own, header->tid, 0);
	uint64_t *id = last ? &last->next_id : &request->id;

	*id = *id ? *id : header->time_ns;
	request->is_pending |= !last;
	observation->context.pending = *id;
}

static void note_idle(struct requests_target *own, uint32_t tid, bool is_idle)
{
	if (own->idle.count >= MAX_THREADS)
		rbp_table_clear(&own->idle);
	if (is_idle)
		rbp_table_get(&own->idle, &tid, NULL);
	else
		rbp_table_remove(&own->idle, &tid);
}

static void add_tick(struct requests_target *own, struct open_request *request,
		     const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	struct rbp_moment at = { (int64_t)rbp_excess(record->header.time_ns, request->start_ns),
				 record->requests.running_ns };

	if (rbp_walk_is_collecting(record))
		rbp_story_tick(&request->story, at,
			       rbp_profile_push_name(rbp_engine_profile(own->engine), observation->stack, RBP_FRAME_GC),
			       RBP_GC);
	else
		rbp_story_tick(&request->story, at, observation->stack, RBP_RUNNING);
}

void rbp_running_observe(struct requests_target *own, struct rbp_observation *observation, bool is_marked)
{
	const struct rbp_walk_record *record = observation->record;
	struct open_request *request = observed_request(own, record, is_marked);
	bool waits = record->header.kind == RBP_RECORD_OFFCPU_START;

	if (waits)
		note_idle(own, record->header.tid, !request && !is_marked && observation->whole);
	if (record->requests.is_early && is_marked)
		label_early(own, request, observation);
	if (!request || record->requests.has_left)
		return;
	label(own, request, observation);
	request->thread_name = observation->name ? observation->name : request->thread_name;
	if (record->header.kind == RBP_RECORD_TICK)
		add_tick(own, request, observation);
	if (!waits)
		return;
	request->wait.start_ns = record->offcpu.start_ns;
	if (record->requests.start_ns)
		request->wait.running_ns = record->requests.running_ns;
	request->wait.stack = observation->stack;
	request->wait.state = observation->state;
}

void rbp_running_name(struct requests_target *own, const struct rbp_name_record *record)
{
	take_name(own, request_at(own, record->header.tid, record->start_ns), &record->name);
}

/* What the thread waited for, before it queued for the GVL and a core. */
static enum rbp_state own_state(struct open_request *request, const struct rbp_offcpu *offcpu, bool was_seen)
{
	enum rbp_state counted = offcpu->group < RBP_STATES ? offcpu->group : RBP_UNKNOWN, seen = request->wait.state;
	int64_t ns = (int64_t)rbp_excess(offcpu->ready_ns, offcpu->start_ns);

	/* A poll that found the thread in the GVL's queue came too late to see what it had waited for before. */
	if (!was_seen || seen == RBP_UNKNOWN || (seen == RBP_GVL_WAIT && offcpu->ready_ns < offcpu->woken_ns))
		return counted;
	request->moved_ns[counted] -= ns;
	request->moved_ns[seen] += ns;
	return seen;
}

/* Up to Ruby 3.2 a thread that wakes must block again for the GVL. It is then still where it was. */
static uint32_t stack_of(const struct open_request *request, const struct rbp_offcpu_record *record, bool was_seen)
{
	bool has_not_moved =
		record->offcpu.group == RBP_GVL_WAIT && record->offcpu.start_ns < request->wait.end_ns + SAME_PLACE_NS;

	return was_seen || has_not_moved ? request->wait.stack : 0;
}

/* `running_ns`: how much of the request before it was on a CPU. */
static void add_wait(struct requests_target *own, struct open_request *request, const struct rbp_offcpu_record *record,
		     uint64_t running_ns)
{
	const struct rbp_offcpu *offcpu = &record->offcpu;
	/* In a storm, a poll knows only when the batch began. */
	bool was_seen =
		request->wait.start_ns == offcpu->start_ns || (request->wait.start_ns && offcpu->group == RBP_STORM);
	const uint64_t times[] = { offcpu->start_ns, offcpu->ready_ns, offcpu->woken_ns, record->header.time_ns };
	const enum rbp_state states[] = { own_state(request, offcpu, was_seen), RBP_GVL_WAIT, RBP_RUNNABLE };
	uint64_t length_ns = rbp_excess(record->header.time_ns, offcpu->start_ns);
	double unseen = length_ns < RBP_NOTABLE_WAIT_NS ? (double)rbp_excess(offcpu->scale, 1) : 0;
	struct rbp_piece piece = { .stack = stack_of(request, record, was_seen), .samples = was_seen };

	if (offcpu->group != RBP_RUNNABLE)
		rbp_story_pause(&request->story,
				(struct rbp_moment){ (int64_t)(offcpu->start_ns - request->start_ns), running_ns },
				length_ns);
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		piece.ns = (double)rbp_excess(times[i + 1], times[i]);
		if (piece.ns < (i ? LEAST_QUEUED_NS : 1))
			continue;
		piece.start_ns = (int64_t)(times[i] - request->start_ns);
		piece.unseen_ns = unseen * piece.ns;
		piece.state = states[i];
		rbp_story_wait(&request->story, piece);
		piece.samples = 0;
		if (!was_seen && states[i] == RBP_GVL_WAIT)
			rbp_account_tell_gvl_holders(own->target->account, request->tid, times[i], times[i + 1]);
	}
	request->wait.start_ns = 0;
	request->wait.stack = piece.stack;
	request->wait.end_ns = record->header.time_ns;
}

void rbp_running_wait(struct requests_target *own, const struct rbp_wait_record *record)
{
	add_wait(own, request_at(own, record->wait.header.tid, record->request.start_ns), &record->wait,
		 record->request.running_ns);
}

void rbp_running_wake(struct requests_target *own, const struct rbp_offcpu_record *record)
{
	struct open_request *request = rbp_table_find(&own->open, &record->header.tid);

	if (request && request->start_ns && request->wait.start_ns == record->offcpu.start_ns)
		add_wait(own, request, record, request->wait.running_ns);
}

/* A thread that has just woken may have been in its request all along, unless something shows that it was not. */
static bool is_whole(const struct requests_target *own, const struct open_request *request,
		     const struct rbp_end_record *record)
{
	bool has_arrived_since = record->arrival_ns >= own->search.marked_ns && record->arrival_ns <= record->start_ns;

	if ((record->flags & (RBP_REQUEST_UNTIMED | RBP_REQUEST_CUT_OFF)) ||
	    ((record->flags & RBP_REQUEST_AT_EXIT) && !rbp_marks_job(marker_of(own, record->marker))))
		return false;
	return !(record->flags & RBP_REQUEST_AFTER_WAKING) || (record->arrival_ns && has_arrived_since) ||
	       request->follows_idle;
}

void rbp_running_end(struct requests_target *own, const struct rbp_end_record *record)
{
	struct open_request *request = request_at(own, record->header.tid, record->start_ns);
	/* Unicorn's frame also runs for a connection that sends nothing. */
	bool is_empty = rbp_marks_rack(marker_of(own, record->marker)) && !request->is_routed && !request->has_path &&
			!(record->flags & (RBP_REQUEST_RESPONDED | RBP_REQUEST_HAS_PATH | RBP_REQUEST_NAMED));

	set_marker(own, request, record->marker);
	if (!(record->flags & RBP_REQUEST_CUT_OFF)) {
		name_by_path(own, request);
		if (request->has_path && own->naming == NAMED_BY_NOTHING_YET)
			own->naming = NAMED_BY_PATHS;
	}
	rbp_roots_note(&own->shared->roots, own->target->family, request->names);
	own->served |= 1 << record->marker;
	if (is_whole(own, request, record) && !is_empty)
		rbp_request_count(own, request, record);
	forget(own, request);
}

void rbp_running_poll(struct requests_target *own, uint64_t now)
{
	RBP_TABLE_EACH(struct open_request, request, &own->open) {
		if (!request->is_pending || request->names.own || now < request->id + UNROUTED_NS)
			continue;
		name_by_path(own, request);
		if (request->names.own)
			rbp_account_name_request(own->target->account, request->id, endpoint_of(own, request), false);
	}
}

void rbp_running_count_calls(struct requests_target *own)
{
	RBP_TABLE_EACH(struct open_request, request, &own->open) {
		if (own->target->is_closing)
			name_by_path(own, request);
		if (request->names.own)
			rbp_caller_count(own->calls, request->tid, request->start_ns, request->names);
	}
}

void rbp_running_renew(struct requests_target *own, struct rbp_copier *copier)
{
	RBP_TABLE_EACH(struct open_request, request, &own->open) {
		request->names.own = rbp_copy_string(copier, request->names.own);
		request->names.root = rbp_copy_string(copier, request->names.root);
		request->thread_name = rbp_copy_string(copier, request->thread_name);
		request->wait.stack = rbp_copy_stack(copier, request->wait.stack);
		rbp_story_renew(&request->story, copier);
	}
}

void rbp_running_clear(struct requests_target *own)
{
	RBP_TABLE_EACH(struct open_request, request, &own->open)
		rbp_story_clear(&request->story);
	rbp_table_clear(&own->open);
	rbp_table_clear(&own->idle);
}
