/* Gives each observation its endpoint and span, and keeps the walker told of where to find them. */
#include <inttypes.h>
#include <string.h>

#include "engine/internal.h"
#include "features/context/endpoints.h"
#include "features/context/facts.h"
#include "features/context/ivars.h"
#include "features/context/tracers.h"

/* Names can come from a request, so there may be no end of them. */
#define MAX_ENDPOINTS 4096
#define OTHER_ENDPOINTS "[other]"

#define SEEK_INTERVAL_NS (250 * RBP_MS)

struct target_context {
	struct rbp_table classes;
	uint32_t endpoints; /* that it has added in this period */
	uint32_t generation; /* of the VM, as the kernel has it */
	uint64_t sought_ns, learned_ns, server_symbol;
	uint64_t told_ns; /* when the kernel last heard of a new tracer; UINT64_MAX while it has yet to */
};

struct engine_context {
	struct rbp_reader *reader; /* the engine's own may hold the record at hand */
	struct rbp_pool endpoints; /* of this period */
	uint64_t unknown_endpoints, unknown_spans, other_endpoints;
	bool has_reported, has_warned_of_others;
};

static void open_context(struct rbp_engine *engine)
{
	const struct rbp_engine_options *options = &engine->options;

	engine->context = rbp_alloc(1, sizeof(*engine->context));
	engine->context->reader = rbp_reader_new(0, NULL);
	engine->resolver.marks = options->context.endpoints;
	for (size_t i = 0; i < options->context.endpoint_frame_count; i++)
		RBP_VEC_PUSH(&engine->resolver.chosen, { options->context.endpoint_frames[i], false });
}

static void adopt(struct rbp_engine *engine, struct target *target, const struct target *parent)
{
	target->context = rbp_alloc(1, sizeof(*target->context));
	target->context->classes = rbp_endpoint_cache();
	target->context->generation = target->ruby->vm.generation;
	if (engine->options.context.trace_context || engine->options.context.endpoints)
		target->ruby->ivars =
			rbp_ivars_new(rbp_capture_facts(engine->capture), parent ? parent->ruby->ivars : NULL);
}

static uint32_t intern_endpoint(struct rbp_engine *engine, const struct target *target, const char *name)
{
	struct rbp_pool *endpoints = &engine->context->endpoints;
	uint32_t ignored;

	if (!name)
		return 0;
	if (!rbp_pool_find(endpoints, name, strlen(name), &ignored)) {
		if (!rbp_shares_allow(engine, target, MAX_ENDPOINTS, endpoints->entries.count,
				      target->context->endpoints))
			return rbp_profile_string(engine->accounting.profile, OTHER_ENDPOINTS);
		rbp_pool_add(endpoints, name, strlen(name));
		target->context->endpoints++;
	}
	return rbp_profile_string(engine->accounting.profile, name);
}

static void count_other(struct rbp_engine *engine, const struct rbp_context *context)
{
	uint32_t shown = context->resource && !context->endpoint_is_final ? context->resource : context->endpoint;

	if (engine->context->endpoints.entries.count >= MAX_ENDPOINTS &&
	    strcmp(rbp_profile_text(engine->accounting.profile, shown), OTHER_ENDPOINTS) == 0)
		engine->context->other_endpoints++;
}

static void find_endpoint(struct rbp_engine *engine, struct target *target, struct rbp_observation *observation)
{
	const struct rbp_landmarks *landmarks = &engine->resolver.landmarks;
	RBP_CLEANUP(rbp_free) char *name = NULL;

	observation->context.endpoint = landmarks->chosen;
	observation->context.endpoint_is_final = landmarks->chosen;
	if (landmarks->chosen)
		return;
	if (landmarks->may_be_cut && landmarks->marks[0]) {
		engine->context->unknown_endpoints++;
		return;
	}
	if (!rbp_endpoint_name(target->ruby, &target->context->classes, observation->record, landmarks->marks, &name)) {
		engine->context->unknown_endpoints++;
		observation->incomplete = true;
	}
	observation->context.endpoint = intern_endpoint(engine, target, name);
}

static bool has_unseen_frames(const struct rbp_walk_record *record)
{
	for (uint32_t i = 0; i < record->frame_count; i++)
		if (rbp_record_frames(record)[i].flags & RBP_FRAME_UNSEEN)
			return true;
	return false;
}

/* A tracer that starts runs new code. Reading the thread's span from here learns the facts that the kernel lacks. */
static void seek_tracers(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *record)
{
	struct target_context *context = target->context;
	struct rbp_ruby *ruby = target->ruby;
	bool polled = record->walker == RBP_NO_WALKER && record->header.tid;
	bool due = record->header.time_ns >= context->sought_ns + SEEK_INTERVAL_NS * crowding(engine);
	bool lacking =
		(record->context.flags & RBP_CAPTURE_SPAN_UNLEARNED) && record->header.time_ns >= context->learned_ns;
	uint32_t generation = ruby->vm.generation;

	if (due || polled || has_unseen_frames(record))
		rbp_tracers_seek(ruby, rbp_ruby_word(ruby, record->view.thread + ruby->vm.layout.thread_ec));
	if (generation != ruby->vm.generation)
		context->told_ns = UINT64_MAX;
	if (due)
		context->sought_ns = record->header.time_ns;
	if (rbp_has_tracer(&ruby->vm.tracers) && (due || lacking || context->generation != ruby->vm.generation)) {
		rbp_reader_learn_span(engine->context->reader, ruby, record->header, record->view.thread);
		context->learned_ns = rbp_capture_now(engine->capture);
	}
}

static void find_span(struct rbp_engine *engine, struct target *target, struct rbp_observation *observation)
{
	const struct rbp_capture_context *captured = &observation->record->context;
	struct rbp_context *context = &observation->context;

	seek_tracers(engine, target, observation->record);
	if ((captured->flags & RBP_CAPTURE_SPAN_UNLEARNED) ||
	    (!captured->span_id && observation->record->header.time_ns < target->context->told_ns)) {
		engine->context->unknown_spans++;
		observation->incomplete = true;
	}
	if (!captured->span_id)
		return;
	RBP_CLEANUP(rbp_free)
	char *resource = rbp_tracers_resource(target->ruby, captured, &target->context->server_symbol);

	context->span_id = captured->span_id;
	context->root_span_id = captured->root_span_id;
	memcpy(context->trace_id, captured->trace_id, sizeof(context->trace_id));
	context->resource = intern_endpoint(engine, target, resource);
}

static void tell_walker(struct rbp_engine *engine, struct target *target)
{
	struct rbp_vm vm = target->ruby->vm, current;

	target->context->generation = vm.generation;
	if (target->context->told_ns == UINT64_MAX)
		target->context->told_ns = rbp_capture_now(engine->capture);
	if (!rbp_capture_get_vm(engine->capture, target->id, &current))
		return;
	vm.handoffs = current.handoffs;
	rbp_capture_set_vm(engine->capture, target->id, &vm);
}

static void observe(struct rbp_engine *engine, struct target *target, struct rbp_observation *observation)
{
	if (!observation->record->view.thread)
		return;
	find_endpoint(engine, target, observation);
	if (observation->record->context.flags & RBP_CAPTURE_JOB_UNLEARNED)
		rbp_ivars_learn_job(target->ruby, observation->record);
	if (engine->options.context.trace_context)
		find_span(engine, target, observation);
	count_other(engine, &observation->context);
	if (target->context->generation != target->ruby->vm.generation) {
		tell_walker(engine, target);
		observation->incomplete = true;
	}
}

static void drop(struct rbp_engine *engine, struct target *target)
{
	(void)engine;
	if (!target->context)
		return;
	rbp_endpoint_cache_clear(&target->context->classes);
	rbp_ivars_free(&target->ruby->ivars);
	rbp_free(&target->context);
}

static void warn(const struct rbp_engine *engine)
{
	const struct engine_context *context = engine->context;

	RBP_VEC_EACH(chosen, &engine->resolver.chosen)
		if (!chosen->found && !context->has_reported)
			rbp_warn("spell it as `rbperf report` does, with the class that defines it",
				 "no sample has the frame '%s' of --endpoint-frame", chosen->method);
	if (context->other_endpoints && !context->has_warned_of_others)
		rbp_warn("name root spans after their routes, not their paths",
			 "more than %d endpoints: the rest are under " OTHER_ENDPOINTS, MAX_ENDPOINTS);
}

static void describe(const struct rbp_engine *engine, struct rbp_profile *profile)
{
	const struct engine_context *context = engine->context;

	rbp_profile_comment(profile, "#unknown_endpoints=%" PRIu64, context->unknown_endpoints);
	rbp_profile_comment(profile, "#unknown_spans=%" PRIu64, context->unknown_spans);
	rbp_profile_comment(profile, "#other_endpoints=%" PRIu64, context->other_endpoints);
}

static void report(struct rbp_engine *engine)
{
	struct engine_context *context = engine->context;

	warn(engine);
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (entry->target->context)
			entry->target->context->endpoints = 0;
	rbp_pool_clear(&context->endpoints);
	*context = (struct engine_context){ .reader = context->reader,
					    .has_reported = true,
					    .has_warned_of_others =
						    context->has_warned_of_others || context->other_endpoints };
}

static void close_context(struct rbp_engine *engine)
{
	rbp_reader_free(&engine->context->reader);
	rbp_pool_clear(&engine->context->endpoints);
	rbp_free(&engine->context);
}

const struct feature rbp_context_feature = { .open = open_context,
					     .adopt = adopt,
					     .observe = observe,
					     .drop = drop,
					     .describe = describe,
					     .report = report,
					     .close = close_context };
