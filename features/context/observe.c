#include "features/context/observe.h"

#include <string.h>

#include "features/context/endpoints.h"
#include "features/context/tracers.h"

#define SEEK_INTERVAL_NS (250 * RBP_MS)

static uint32_t intern_endpoint(struct context_target *own, const char *name)
{
	struct rbp_pool *endpoints = &own->shared->endpoints;
	uint32_t ignored;

	if (!name)
		return 0;
	if (!rbp_pool_find(endpoints, name, strlen(name), &ignored)) {
		if (!rbp_engine_has_room(own->engine, own->target, MAX_ENDPOINTS, endpoints->entries.count,
					 own->endpoints))
			return rbp_profile_string(rbp_engine_profile(own->engine), RBP_OTHER_ENDPOINTS);
		rbp_pool_add(endpoints, name, strlen(name));
		own->endpoints++;
	}
	return rbp_profile_string(rbp_engine_profile(own->engine), name);
}

static void count_other(struct context_target *own, const struct rbp_context *context)
{
	uint32_t shown = context->resource && !context->endpoint_is_final ? context->resource : context->endpoint;

	if (own->shared->endpoints.entries.count >= MAX_ENDPOINTS &&
	    strcmp(rbp_profile_text(rbp_engine_profile(own->engine), shown), RBP_OTHER_ENDPOINTS) == 0)
		own->shared->counts.other_endpoints++;
}

static void find_endpoint(struct context_target *own, struct rbp_observation *observation)
{
	struct rbp_endpoint_frames frames =
		rbp_endpoint_frames_find(own->target->ruby, observation->tagged, observation->tagged_count);
	RBP_CLEANUP(rbp_free) char *name = NULL;

	observation->context.endpoint = frames.chosen;
	observation->context.endpoint_is_final = frames.chosen;
	if (frames.chosen)
		return;
	if (frames.may_be_cut) {
		own->shared->counts.unknown_endpoints++;
		return;
	}
	if (!rbp_endpoint_name(own->target->ruby, &own->classes, observation->record, frames.entry_points, &name)) {
		own->shared->counts.unknown_endpoints++;
		observation->incomplete = true;
	}
	observation->context.endpoint = intern_endpoint(own, name);
	observation->context.endpoint_is_action = name && rbp_entry_point_is_action(frames.entry_points[0]);
}

static bool has_unseen_frames(const struct rbp_walk_record *record)
{
	for (uint32_t i = 0; i < record->frame_count; i++)
		if (rbp_record_frames(record)[i].flags & RBP_FRAME_UNSEEN)
			return true;
	return false;
}

/* A tracer that starts runs new code. Reading the thread's span from here fills the cache of ivars for the kernel. */
static void seek_tracers(struct context_target *own, const struct rbp_walk_record *record)
{
	struct rbp_ruby *ruby = own->target->ruby;
	bool polled = record->walker == RBP_NO_WALKER && record->header.tid;
	bool due = record->header.time_ns >= own->sought_ns + SEEK_INTERVAL_NS * rbp_engine_check_spacing(own->engine);
	bool lacking =
		(record->context.flags & RBP_CONTEXT_SPAN_UNLEARNED) && record->header.time_ns >= own->learned_ns;
	uint32_t generation = ruby->vm.generation;

	if (due || polled || has_unseen_frames(record))
		rbp_tracers_seek(&own->search, ruby,
				 rbp_ruby_word(ruby, record->view.thread + ruby->vm.layout.thread_ec));
	if (generation != ruby->vm.generation)
		own->told_ns = UINT64_MAX;
	if (due)
		own->sought_ns = record->header.time_ns;
	if (rbp_has_tracer(&ruby->vm.context.tracers) && (due || lacking || own->generation != ruby->vm.generation)) {
		rbp_reader_learn(own->shared->reader, ruby, record->header, record->view.thread);
		own->learned_ns = rbp_engine_now(own->engine);
	}
}

static void find_span(struct context_target *own, struct rbp_observation *observation)
{
	const struct rbp_context_walk *captured = &observation->record->context;
	struct rbp_context *context = &observation->context;

	seek_tracers(own, observation->record);
	if ((captured->flags & RBP_CONTEXT_SPAN_UNLEARNED) ||
	    (!captured->span_id && observation->record->header.time_ns < own->told_ns)) {
		own->shared->counts.unknown_spans++;
		observation->incomplete = true;
	}
	if (!captured->span_id)
		return;
	bool is_vague = false;
	RBP_CLEANUP(rbp_free)
	char *resource = rbp_tracers_resource(&own->search, own->target->ruby, captured, &is_vague);

	context->span_id = captured->span_id;
	context->root_span_id = captured->root_span_id;
	memcpy(context->trace_id, captured->trace_id, sizeof(context->trace_id));
	if (!is_vague)
		context->resource = intern_endpoint(own, resource);
	else if (!context->endpoint)
		context->endpoint = intern_endpoint(own, resource);
}

static void tell_walker(struct context_target *own)
{
	own->generation = own->target->ruby->vm.generation;
	if (own->told_ns == UINT64_MAX)
		own->told_ns = rbp_engine_now(own->engine);
	rbp_engine_update_vm(own->engine, own->target);
}

void rbp_context_observe(struct context_target *own, struct rbp_observation *observation)
{
	if (!observation->record->view.thread)
		return;
	find_endpoint(own, observation);
	if (observation->record->context.flags & RBP_CONTEXT_JOB_UNLEARNED)
		rbp_endpoint_learn_job(own->target->ruby, observation->record);
	if (rbp_engine_options(own->engine)->context.trace_context)
		find_span(own, observation);
	count_other(own, &observation->context);
	if (own->generation != own->target->ruby->vm.generation) {
		tell_walker(own);
		observation->incomplete = true;
	}
}
