/* Says what each sample was for: an endpoint, and a tracer's span. docs/context.md has the method. */
#include "base/units.h"
#include "features/context/endpoints.h"
#include "features/context/observe.h"
#include "profile/statistics.h"

/* A text that was cut has a length of one more than fits. */
static bool is_valid(const struct rbp_walk_record *walk)
{
	const struct rbp_context_walk *context = &walk->context;

	return context->entry_points[0] <= RBP_ENTRY_POINTS && context->entry_points[1] <= RBP_ENTRY_POINTS &&
	       context->action_length <= sizeof(context->action) + 1 &&
	       context->mailer_length <= sizeof(context->mailer) + 1 &&
	       context->resource_length <= sizeof(context->resource) + 1;
}

static void ask(const struct rbp_engine_options *options, struct rbp_needs *needs)
{
	needs->hides_frameworks = !options->context.endpoints;
	needs->endpoint_frames = options->context.endpoint_frames;
	needs->endpoint_frame_count = options->context.endpoint_frame_count;
}

static void *open_context(struct rbp_engine *engine)
{
	struct context *context = rbp_alloc(1, sizeof(*context));

	context->engine = engine;
	context->tagger = rbp_endpoint_tagger_new(&rbp_engine_options(engine)->context);
	context->reader = rbp_reader_new(0, NULL);
	return context;
}

static uint8_t tag(void *state, const struct rbp_code *code)
{
	return rbp_endpoint_tag(&((struct context *)state)->tagger, code);
}

static void describe(void *state, struct rbp_profile *profile)
{
	const struct context_counts *counts = &((const struct context *)state)->counts;

	rbp_stat_set(profile, RBP_STAT_UNKNOWN_ENDPOINTS, counts->unknown_endpoints);
	rbp_stat_set(profile, RBP_STAT_UNKNOWN_SPANS, counts->unknown_spans);
	rbp_stat_set(profile, RBP_STAT_OTHER_ENDPOINTS, counts->other_endpoints);
}

static void report(void *state)
{
	struct context *context = state;
	uint64_t spans_left_out = rbp_engine_accounting(context->engine)->spans_left_out;
	bool is_first_period = rbp_is_first_time(&context->warned.chosen);

	if (spans_left_out && rbp_is_first_time(&context->warned.spans))
		rbp_warn("record for less time, or pass --no-trace-context",
			 "the room for span ids is full: the last %s samples in a span have an endpoint, but no ids",
			 rbp_count_text(spans_left_out).text);
	RBP_VEC_EACH(chosen, &context->tagger.chosen)
		if (!chosen->found && is_first_period)
			rbp_warn("spell it as `rbperf report` does, with the class that defines it",
				 "no sample has the frame '%s' of --endpoint-frame", chosen->method);
	if (context->counts.other_endpoints && rbp_is_first_time(&context->warned.others))
		rbp_warn("name root spans after their routes, not their paths",
			 "more than %d endpoints: the rest are under " RBP_OTHER_ENDPOINTS, MAX_ENDPOINTS);
	rbp_pool_clear(&context->endpoints);
	context->counts = (struct context_counts){ 0 };
}

static void close_context(void *state)
{
	struct context *context = state;

	rbp_reader_free(&context->reader);
	rbp_pool_clear(&context->endpoints);
	RBP_VEC_FREE(&context->tagger.chosen);
	free(context);
}

static void *adopt(void *state, const struct rbp_target *target, bool is_fork, void *parent)
{
	struct context *context = state;
	struct context_target *own = rbp_alloc(1, sizeof(*own));

	(void)is_fork, (void)parent;
	*own = (struct context_target){ .shared = context,
					.engine = context->engine,
					.target = target,
					.classes = rbp_endpoint_cache(),
					.search = rbp_tracer_search_new(),
					.generation = target->ruby->vm.generation };
	return own;
}

static void observe(void *own, struct rbp_observation *observation)
{
	rbp_context_observe(own, observation);
}

static void flush(void *own)
{
	((struct context_target *)own)->endpoints = 0;
}

static void drop(void *adopted)
{
	struct context_target *own = adopted;

	rbp_endpoint_cache_clear(&own->classes);
	rbp_table_clear(&own->search.keys);
	free(own);
}

const struct rbp_feature rbp_context_feature = {
	.ask = ask,
	.checks.walk = is_valid,
	.open = open_context,
	.tag = tag,
	.describe = describe,
	.report = report,
	.close = close_context,
	.adopt = adopt,
	.observe = observe,
	.flush = flush,
	.drop = drop,
};
