#include "format/datadog.h"

#include <inttypes.h>
#include <string.h>

#include "format/pprof.h"
#include "profile/names.h"
#include "profile/parts.h"

/* A list of these ends with a NULL `ours`, and what everything else becomes. */
struct spelling {
	const char *ours, *theirs;
};

enum column {
	CPU,
	TICKS,
	WALL,
	TIMELINE,
	ALLOCATED,
	LIVE_OBJECTS,
	LIVE_BYTES,
	COLUMNS
};

/* Those up to TIMELINE are always there. */
static const struct {
	enum rbp_type_id ours;
	const char *theirs;
} columns[COLUMNS] = {
	[CPU] = { RBP_TYPE_CPU, "cpu-time" },
	[TICKS] = { RBP_TYPE_SAMPLES, "cpu-samples" },
	[WALL] = { RBP_TYPE_WALL, "wall-time" },
	[TIMELINE] = { RBP_TYPE_WALL, "timeline" },
	[ALLOCATED] = { RBP_TYPE_ALLOC_OBJECTS, "alloc-samples" },
	[LIVE_OBJECTS] = { RBP_TYPE_INUSE_OBJECTS, "heap-live-samples" },
	[LIVE_BYTES] = { RBP_TYPE_INUSE_SPACE, "heap-live-size" },
};

static const struct spelling states[] = { { "running", "had cpu" }, { "gvl_wait", "waiting for gvl" },
					  { "sleep", "sleeping" },  { "wait", "waiting" },
					  { "lock", "blocked" },    { NULL, "unknown" } };
static const struct spelling gc_causes[] = { { "newobj", "object allocation" },
					     { "malloc", "malloc()" },
					     { "method", "GC.start()" },
					     { "capi", "rb_gc()" },
					     { "stress", "stress" },
					     { NULL, "unknown" } };
static const struct spelling gc_reasons[] = { { "nofree", "not enough free slots (NOFREE)" },
					      { "oldgen", "old generation full (OLDGEN)" },
					      { "shady", "too many objects without write barriers (SHADY)" },
					      { "force", "requested (FORCE)" },
					      { "oldmalloc", "heap bytes allocated threshold (OLDMALLOC)" },
					      { NULL, "unknown" } };

struct converter {
	const struct rbp_profile *from;
	struct rbp_profile *to;
	int source[COLUMNS], destination[COLUMNS]; /* each column's sample type in `from` and in `to`, or -1 */
	uint32_t *stacks, gc_stack;
	const struct rbp_sample *sample; /* being converted */
	struct rbp_labels labels;
};

static const char *spell(const struct spelling *spellings, const char *ours)
{
	while (spellings->ours && strcmp(spellings->ours, ours) != 0)
		spellings++;
	return spellings->theirs;
}

static uint32_t push(struct rbp_profile *profile, uint32_t parent, const char *name, const char *file, int32_t line)
{
	struct rbp_function function = { .name = rbp_profile_string(profile, name),
					 .file = rbp_profile_string(profile, file) };
	struct rbp_location location = { .function = rbp_profile_function(profile, function), .line = line };

	return rbp_profile_push(profile, parent, rbp_profile_location(profile, location));
}

static uint32_t convert_frame(struct converter *converter, uint32_t parent, const struct rbp_location *location)
{
	const struct rbp_function *function = rbp_profile_function_at(converter->from, location->function);
	const char *name = rbp_profile_text(converter->from, function->name);
	const char *file = rbp_profile_text(converter->from, function->file);
	const char *owner = rbp_name_without_block(name);
	struct rbp_profile *to = converter->to;

	if (strcmp(name, RBP_FRAME_NO_RUBY) == 0)
		return push(to, parent, "", "In native code", 0);
	if (strcmp(name, RBP_FRAME_TRUNCATED) == 0)
		return push(to, parent, "Truncated Frames", "", 0);
	if (strcmp(file, RBP_FILE_VM) == 0 && parent) {
		struct rbp_location caller = *rbp_profile_location_at(to, rbp_profile_stack_at(to, parent)->location);

		return push(to, parent, name, rbp_profile_text(to, rbp_profile_function_at(to, caller.function)->file),
			    caller.line);
	}
	RBP_CLEANUP(rbp_free) char *block = owner != name ? rbp_format("%s (block)", owner) : NULL;
	return push(to, parent, block ? block : name, file, location->line);
}

static const struct rbp_label *label(const struct converter *converter, enum rbp_label_id id)
{
	return rbp_label_find(converter->from, converter->sample->key.labels, id);
}

static const char *text(const struct converter *converter, enum rbp_label_id id)
{
	return rbp_label_text(converter->from, converter->sample->key.labels, id);
}

/* The keys that are put are Datadog's, also where they are spelled like rbperf's. */
static void put(struct converter *converter, const char *key, const char *value)
{
	rbp_labels_text(converter->to, &converter->labels, key, value);
}

static void put_number(struct converter *converter, const char *key, const struct rbp_label *number)
{
	if (number)
		rbp_labels_number(converter->to, &converter->labels, key, number->number);
}

/* Datadog keeps an unsigned id in pprof's signed field. */
static void put_span(struct converter *converter, const char *key, const char *hex)
{
	if (*hex)
		rbp_labels_number(converter->to, &converter->labels, key, (int64_t)strtoull(hex, NULL, 16));
}

/* The object id that belongs in the brackets cannot be had from outside, so the thread's id stands in. */
static void put_thread(struct converter *converter)
{
	const struct rbp_label *thread = label(converter, RBP_LABEL_THREAD_ID);
	char id[48] = "";

	if (thread)
		snprintf(id, sizeof(id), "%" PRId64 " (%" PRId64 ")", thread->number, thread->number);
	put(converter, "thread id", id);
	put(converter, rbp_label_name(RBP_LABEL_DATADOG_THREAD_NAME), text(converter, RBP_LABEL_THREAD_NAME));
	put(converter, rbp_label_name(RBP_LABEL_DATADOG_ENDPOINT), text(converter, RBP_LABEL_ENDPOINT));
	put_span(converter, "span id", text(converter, RBP_LABEL_SPAN_ID));
	put_span(converter, "local root span id", text(converter, RBP_LABEL_LOCAL_ROOT_SPAN_ID));
}

static void put_gc(struct converter *converter)
{
	put(converter, "thread id", "GC");
	put(converter, rbp_label_name(RBP_LABEL_DATADOG_THREAD_NAME), "Garbage Collection");
	put(converter, "state", "had cpu");
	put(converter, "event", "gc");
	put(converter, "gc type", text(converter, RBP_LABEL_GC_TYPE));
	put(converter, "gc cause", spell(gc_causes, text(converter, RBP_LABEL_GC_CAUSE)));
	if (strcmp(text(converter, RBP_LABEL_GC_TYPE), "major") == 0)
		put(converter, "gc reason", spell(gc_reasons, text(converter, RBP_LABEL_GC_REASON)));
}

/* Datadog tells some waits apart by their method. */
static const char *state_of(const struct converter *converter)
{
	const char *leaf = rbp_profile_leaf_name(converter->from, converter->sample->key.stack);
	const char *state = text(converter, RBP_LABEL_STATE);

	if (strcmp(leaf, RBP_FRAME_NO_RUBY) == 0)
		return "unknown";
	if (strcmp(state, "io") == 0 && rbp_ends_with(leaf, "#wait_readable"))
		return "network";
	if (strcmp(state, "io") == 0 && (rbp_ends_with(leaf, ".select") || rbp_ends_with(leaf, "#select")))
		return "waiting";
	if (strcmp(state, "wait") == 0 && rbp_ends_with(leaf, "#join"))
		return "blocked";
	return spell(states, state);
}

static int64_t value(const struct converter *converter, enum column column)
{
	return converter->source[column] < 0 ? 0 : converter->sample->values[converter->source[column]];
}

/* One sample, with the labels put so far and the columns from `first` to `last`. */
static void emit(struct converter *converter, uint32_t stack, enum column first, enum column last)
{
	int64_t *sums = rbp_profile_sample(converter->to, stack, rbp_profile_labels(converter->to, &converter->labels));

	for (enum column column = first; column <= last; column++)
		if (converter->destination[column] >= 0)
			rbp_value_add(&sums[converter->destination[column]], value(converter, column));
	converter->labels.count = 0;
}

static void convert_sample(struct converter *converter)
{
	uint32_t stack = converter->stacks[converter->sample->key.stack];

	if (value(converter, CPU) || value(converter, TICKS) || value(converter, WALL)) {
		put_number(converter, "end_timestamp_ns", label(converter, RBP_LABEL_END_TIMESTAMP_NS));
		if (strcmp(text(converter, RBP_LABEL_STATE), "gc") == 0) {
			put_gc(converter);
			emit(converter, converter->gc_stack, CPU, TIMELINE);
		} else {
			put_thread(converter);
			put(converter, "state", state_of(converter));
			emit(converter, stack, CPU, WALL);
		}
	}
	if (value(converter, ALLOCATED)) {
		put_thread(converter);
		put(converter, "allocation class", text(converter, RBP_LABEL_ALLOCATION_CLASS));
		put(converter, "ruby vm type", text(converter, RBP_LABEL_VM_TYPE));
		emit(converter, stack, ALLOCATED, ALLOCATED);
	}
	if (value(converter, LIVE_OBJECTS) || value(converter, LIVE_BYTES)) {
		put(converter, "allocation class", text(converter, RBP_LABEL_ALLOCATION_CLASS));
		put_number(converter, "gc gen age", label(converter, RBP_LABEL_GC_AGE));
		emit(converter, stack, LIVE_OBJECTS, LIVE_BYTES);
	}
}

void rbp_datadog_write(const struct rbp_profile *profile, FILE *out)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *to = rbp_profile_new();
	RBP_CLEANUP(rbp_free) uint32_t *stacks = rbp_alloc(profile->stacks.count, sizeof(*stacks));
	struct converter converter = { .from = profile, .to = to, .stacks = stacks };
	uint32_t kept_types = 0;

	for (enum column column = CPU; column < COLUMNS; column++) {
		converter.source[column] = rbp_type_index(profile, columns[column].ours);
		converter.destination[column] =
			column <= TIMELINE || converter.source[column] >= 0
				? (int)rbp_profile_add_type(to, columns[column].theirs,
							    rbp_sample_type_unit(columns[column].ours))
				: -1;
		kept_types |= converter.source[column] < 0 ? 0 : 1U << converter.source[column];
	}
	to->start_ns = profile->start_ns;
	to->duration_ns = profile->duration_ns;
	converter.gc_stack = push(to, 0, "", "Garbage Collection", 0);
	for (uint32_t id = 1; id < profile->stacks.count; id++) {
		const struct rbp_stack *node = rbp_profile_stack_at(profile, id);

		stacks[id] = convert_frame(&converter, stacks[node->parent],
					   rbp_profile_location_at(profile, node->location));
	}
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		converter.sample = rbp_profile_sample_at(profile, i);
		convert_sample(&converter);
	}
	if (to->samples.count)
		rbp_parts_convert(to, profile, RBP_FORM_DATADOG, kept_types, SIZE_MAX);
	rbp_pprof_write(to, out);
}
