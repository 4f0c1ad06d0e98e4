#include "export/views.h"

#include <string.h>

#include "base/text.h"
#include "export/identity.h"
#include "profile/names.h"

#define MAX_COLUMNS 4

/* Where one of a view's sample types gets values from. Several columns can add to one type. */
struct column {
	const char *name; /* Go's name for that type; NULL after the last column */
	struct rbp_measure source;
	const char *blame; /* a value for the label of that name */
};

#define IN_STATE(state) .type = RBP_TYPE_WALL, .label = RBP_LABEL_STATE, .text = (state)

static const struct {
	const char *name, *period_type, *period_unit, *default_type;
	bool has_sampling_period; /* else its period is 1 */
	struct column columns[MAX_COLUMNS + 1];
} views[RBP_VIEWS] = {
	[RBP_VIEW_CPU] = {
		.name = "process_cpu",
		.period_type = "cpu",
		.period_unit = "nanoseconds",
		.default_type = "cpu",
		.has_sampling_period = true,
		.columns = { { .name = "samples", .source.type = RBP_TYPE_SAMPLES },
			     { .name = "cpu", .source.type = RBP_TYPE_CPU } },
	},
	[RBP_VIEW_WALL] = {
		.name = "wall",
		.period_type = "wall",
		.period_unit = "nanoseconds",
		.default_type = "wall",
		.has_sampling_period = true,
		.columns = { { .name = "wall", .source.type = RBP_TYPE_WALL } },
	},
	[RBP_VIEW_BLOCK] = {
		.name = "block",
		.period_type = "contentions",
		.period_unit = "count",
		.default_type = "delay",
		.columns = { { .name = "delay", .source = { IN_STATE("gvl_wait") } },
			     { .name = "delay", .source = { IN_STATE("lock") } } },
	},
	[RBP_VIEW_MUTEX] = {
		.name = "mutex",
		.period_type = "contentions",
		.period_unit = "count",
		.default_type = "delay",
		.columns = { { .name = "delay", .source.type = RBP_TYPE_GVL_BLAME, .blame = "gvl" },
			     { .name = "delay", .source.type = RBP_TYPE_LOCK_BLAME, .blame = "lock" } },
	},
	[RBP_VIEW_MEMORY] = {
		.name = "memory",
		.period_type = "space",
		.period_unit = "bytes",
		.default_type = "alloc_space",
		.columns = { { .name = "alloc_objects", .source.type = RBP_TYPE_ALLOC_OBJECTS },
			     { .name = "alloc_space", .source.type = RBP_TYPE_ALLOC_SPACE },
			     { .name = "inuse_objects", .source.type = RBP_TYPE_INUSE_OBJECTS },
			     { .name = "inuse_space", .source.type = RBP_TYPE_INUSE_SPACE } },
	},
};

const char *rbp_view_name(enum rbp_view_kind view)
{
	return views[view].name;
}

struct rbp_profile *rbp_view_new(enum rbp_view_kind view, const struct rbp_profile *period)
{
	struct rbp_profile *profile = rbp_profile_new();

	for (const struct column *column = views[view].columns; column->name; column++)
		if (rbp_profile_find_type(profile, column->name) < 0)
			rbp_profile_add_type(profile, column->name, rbp_sample_type_unit(column->source.type));
	profile->default_type = rbp_profile_find_type(profile, views[view].default_type);
	profile->period_type.name = rbp_profile_string(profile, views[view].period_type);
	profile->period_type.unit = rbp_profile_string(profile, views[view].period_unit);
	profile->period = views[view].has_sampling_period ? period->period : 1;
	profile->start_ns = period->start_ns;
	profile->duration_ns = period->duration_ns;
	return profile;
}

/* A stack of more than `most` frames keeps both of its ends, with [truncated] in between. 0 is no limit. */
static uint32_t copy_stack(struct rbp_copier *copier, uint32_t stack, size_t most)
{
	size_t depth = 0, leaves = most / 2;

	for (uint32_t id = stack; most && id; id = rbp_profile_stack_at(copier->from, id)->parent)
		depth++;
	if (depth <= most)
		return rbp_copy_stack(copier, stack);

	RBP_CLEANUP(rbp_free) uint32_t *locations = rbp_alloc(leaves, sizeof(*locations));
	for (size_t i = 0; i < leaves + depth - most + 1; i++) {
		const struct rbp_stack *node = rbp_profile_stack_at(copier->from, stack);

		if (i < leaves)
			locations[i] = rbp_copy_location(copier, node->location);
		stack = node->parent;
	}
	stack = rbp_profile_push_name(copier->to, rbp_copy_stack(copier, stack), RBP_FRAME_TRUNCATED);
	while (leaves)
		stack = rbp_profile_push(copier->to, stack, locations[--leaves]);
	return stack;
}

static uint32_t copy_labels(struct rbp_copier *copier, uint32_t set, const char *blame,
			    const struct rbp_view_limits *limits)
{
	struct rbp_labels copy = { .count = 0 };
	size_t count;
	const struct rbp_label *labels = rbp_profile_labels_at(copier->from, set, &count);

	for (const struct rbp_label *label = labels; label < labels + count; label++) {
		struct rbp_label kept = *label;
		const char *text = rbp_profile_text(copier->from, label->text);
		const char *key = rbp_profile_text(copier->from, label->key);

		if (rbp_is_local_label(key) || (limits->keep_label && !limits->keep_label(key)))
			continue;
		bool too_long = limits->label_bytes && strlen(text) > limits->label_bytes;
		if (too_long)
			kept.text = 0;
		kept = rbp_copy_label(copier, &kept);
		if (too_long)
			kept.text =
				rbp_profile_bytes(copier->to, text, rbp_whole_characters(text, limits->label_bytes));
		copy.items[copy.count++] = kept;
	}
	rbp_label_add_text(copier->to, &copy, RBP_LABEL_BLAME, blame ? blame : "");
	return rbp_profile_labels(copier->to, &copy);
}

void rbp_view_add(struct rbp_profile *to, enum rbp_view_kind view, const struct rbp_slice *slice,
		  const struct rbp_view_limits *limits)
{
	const struct rbp_profile *from = slice->period;
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(to, from);

	for (const struct column *column = views[view].columns; column->name; column++) {
		int source = rbp_type_index(from, column->source.type);
		int destination = rbp_profile_find_type(to, column->name);

		for (size_t i = 0; source >= 0 && i < slice->count; i++) {
			const struct rbp_sample *sample = rbp_slice_at(slice, i);

			if (!sample->values[source] || !rbp_measure_covers(&column->source, from, sample))
				continue;
			uint32_t stack = copy_stack(&copier, sample->key.stack, limits->depth);
			uint32_t labels = copy_labels(&copier, sample->key.labels, column->blame, limits);
			rbp_value_add(&rbp_profile_sample(to, stack, labels)[destination], sample->values[source]);
		}
	}
}
