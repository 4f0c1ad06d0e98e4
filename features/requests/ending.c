#include "features/requests/ending.h"

#include <inttypes.h>

#include "features/requests/calls/callers.h"
#include "profile/names.h"

#define MOST_ID 999999999

/* The kernel's waits, as their stacks have corrected them. What is left of the time off CPU is of no known kind. */
static void split_by_state(const struct open_request *request, const struct rbp_end_record *end,
			   struct rbp_finished *finished)
{
	int64_t *state_ns = finished->state_ns, left_ns = finished->duration_ns;

	for (int i = 0; i < RBP_REQUEST_WAITS; i++) {
		int64_t ns = (int64_t)RBP_MIN(end->waits_ns[i], (uint64_t)finished->duration_ns) +
			     request->moved_ns[RBP_RUNNABLE + i];

		left_ns -= state_ns[RBP_RUNNABLE + i] = RBP_MIN(RBP_MAX(ns, 0), left_ns);
	}
	state_ns[RBP_RUNNING] = RBP_MIN((int64_t)rbp_excess(finished->duration_ns, end->off_ns), left_ns);
	state_ns[RBP_UNKNOWN] = left_ns - state_ns[RBP_RUNNING];
}

/* Before 3.1, and with GC.measure_total_time off, Ruby has no clock for its collector, and the ticks must do. */
static void split_off_gc(struct requests_target *own, const struct open_request *request,
			 const struct rbp_end_record *end, int64_t *state_ns)
{
	own->has_gc_clock |= end->gc_ns != 0;
	uint64_t gc_ns = own->has_gc_clock ? end->gc_ns : (uint64_t)request->story.gc_ns;

	state_ns[RBP_GC] = (int64_t)RBP_MIN(gc_ns, (uint64_t)state_ns[RBP_RUNNING]);
	state_ns[RBP_RUNNING] -= state_ns[RBP_GC];
}

static int64_t wall_time(const struct requests_target *own, uint64_t time_ns)
{
	return (int64_t)time_ns + rbp_engine_accounting(own->engine)->wall_offset_ns;
}

static int64_t queue_time(const struct requests_target *own, const struct open_request *request,
			  const struct rbp_end_record *end, enum rbp_request_kind kind)
{
	if (kind == RBP_JOB && request->due_ns)
		return (int64_t)rbp_excess(wall_time(own, end->start_ns), request->due_ns);
	if (kind == RBP_WEB_REQUEST && end->arrival_ns && !method_of(own, end->marker).hides_queue)
		return (int64_t)rbp_excess(end->start_ns, end->arrival_ns);
	return -1;
}

/* A request that was seen only by chance shows that others may not have been. */
static bool was_seen_by_chance(struct requests_target *own, const struct rbp_end_record *end,
			       enum rbp_request_kind kind)
{
	if (kind != RBP_WEB_REQUEST)
		return kind == RBP_CALL || !(end->flags & RBP_REQUEST_PROBED);
	if (own->shared->view == RBP_SEES_ALL_SOCKETS ||
	    (own->shared->view == RBP_SEES_TCP && (end->flags & RBP_REQUEST_RESPONDED)))
		return false;
	own->unseen |= 1 << (own->shared->view == RBP_SEES_TCP ? UNSEEN_UNIX_SOCKET : UNSEEN_NO_SOCKET_HOOK);
	return true;
}

static enum rbp_request_kind kind_of(const struct rbp_marker *marker)
{
	if (rbp_marks_rack(marker))
		return RBP_WEB_REQUEST;
	return rbp_marks_job(marker) ? RBP_JOB : RBP_CALL;
}

static uint32_t trace_id_of(struct rbp_profile *profile, const struct open_request *request)
{
	if (!request->trace_id[0] && !request->trace_id[1])
		return 0;
	RBP_CLEANUP(rbp_free)
	char *text = rbp_format("%016" PRIx64 "%016" PRIx64, request->trace_id[0], request->trace_id[1]);

	return rbp_profile_string(profile, text);
}

static void keep(struct requests_target *own, struct open_request *request, const struct rbp_finished *finished)
{
	const struct rbp_target *target = own->target;
	struct rbp_profile *profile = rbp_engine_profile(own->engine);
	struct rbp_offer offer = { .target = target->id,
				   .family = target->family,
				   .names = finished->names,
				   .root_differs =
					   rbp_roots_differ(&own->shared->roots, target->family, finished->names.own) };
	uint64_t hash = rbp_salted_hash(rbp_salted_hash(target->id, request->tid), request->start_ns);
	struct rbp_kept_request *kept =
		rbp_keeper_offer(&own->shared->keeper, &offer,
				 &(struct rbp_kept_request){ .id = (int64_t)(1 + hash % MOST_ID),
							     .pid = target->pid,
							     .thread_id = request->tid,
							     .start_ns = wall_time(own, request->start_ns),
							     .duration_ns = finished->duration_ns,
							     .queue_ns = finished->queue_ns,
							     .thread_name = request->thread_name,
							     .kind = finished->kind });

	if (!kept)
		return;
	kept->trace_id = trace_id_of(profile, request);
	rbp_story_tell(&request->story, finished->state_ns, profile, kept);
	rbp_caller_keep(own->calls, request->tid, request->start_ns, kept);
}

void rbp_request_count(struct requests_target *own, struct open_request *request, const struct rbp_end_record *end)
{
	struct rbp_profile *profile = rbp_engine_profile(own->engine);
	struct rbp_finished finished = { .names = request->names,
					 .kind = kind_of(marker_of(own, end->marker)),
					 .quality = end->weight > 1 ? RBP_COUNT_ESTIMATE : RBP_COUNT_EXACT,
					 .weight = end->weight,
					 .duration_ns = (int64_t)RBP_MAX(end->header.time_ns - end->start_ns, 1) };

	if (!finished.names.own)
		finished.names.own = rbp_profile_string(profile, RBP_OTHER_ENDPOINTS);
	if (strcmp(rbp_profile_text(profile, finished.names.own), RBP_OTHER_ENDPOINTS) == 0)
		own->shared->counts.unnamed += finished.weight;
	if (was_seen_by_chance(own, end, finished.kind) || request->is_named_by_stack)
		finished.quality = RBP_COUNT_LOWER_BOUND;
	finished.queue_ns = queue_time(own, request, end, finished.kind);
	split_by_state(request, end, &finished);
	rbp_story_end(&request->story, (struct rbp_moment){ finished.duration_ns, finished.state_ns[RBP_RUNNING] });
	split_off_gc(own, request, end, finished.state_ns);

	rbp_tallies_add(&own->tallies, &finished);
	if (rbp_engine_unsaved(own->engine)->sheet)
		rbp_tallies_add(&own->unsaved, &finished);
	own->pace.count += finished.weight;
	keep(own, request, &finished);
}
