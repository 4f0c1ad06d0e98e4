#include "export/views.h"

#include <string.h>

#include "base/text.h"
#include "export/protocol.h"
#include "profile/names.h"

#define MAX_COLUMNS 4

struct column {
	const char *source, *name, *unit;
	const char *state; /* only samples in it */
	const char *blame; /* a label to add */
};

static const struct {
	const char *name, *period_type, *period_unit, *default_type;
	struct column columns[MAX_COLUMNS + 1];
} views[RBP_VIEWS] = {
	[RBP_VIEW_CPU] = { "process_cpu",
			   "cpu",
			   "nanoseconds",
			   "cpu",
			   { { .source = "samples", .name = "samples", .unit = "count" },
			     { .source = "cpu", .name = "cpu", .unit = "nanoseconds" } } },
	[RBP_VIEW_WALL] = { "wall",
			    "wall",
			    "nanoseconds",
			    "wall",
			    { { .source = "wall", .name = "wall", .unit = "nanoseconds" } } },
	[RBP_VIEW_BLOCK] = { "block",
			     "contentions",
			     "count",
			     "delay",
			     { { .source = "wall", .name = "delay", .unit = "nanoseconds", .state = "gvl_wait" },
			       { .source = "wall", .name = "delay", .unit = "nanoseconds", .state = "lock" } } },
	[RBP_VIEW_MUTEX] = { "mutex",
			     "contentions",
			     "count",
			     "delay",
			     { { .source = "gvl_blame", .name = "delay", .unit = "nanoseconds", .blame = "gvl" },
			       { .source = "lock_blame", .name = "delay", .unit = "nanoseconds", .blame = "lock" } } },
	[RBP_VIEW_MEMORY] = { "memory",
			      "space",
			      "bytes",
			      "alloc_space",
			      { { .source = "alloc_objects", .name = "alloc_objects", .unit = "count" },
				{ .source = "alloc_space", .name = "alloc_space", .unit = "bytes" },
				{ .source = "inuse_objects", .name = "inuse_objects", .unit = "count" },
				{ .source = "inuse_space", .name = "inuse_space", .unit = "bytes" } } },
};

const char *rbp_view_name(enum rbp_view view)
{
	return views[view].name;
}

struct rbp_profile *rbp_view_new(enum rbp_view view, const struct rbp_profile *period)
{
	struct rbp_profile *profile = rbp_profile_new();

	for (const struct column *column = views[view].columns; column->name; column++)
		if (rbp_profile_find_type(profile, column->name) < 0)
			rbp_profile_add_type(profile, column->name, column->unit);
	profile->default_type = rbp_profile_find_type(profile, views[view].default_type);
	profile->period_type.name = rbp_profile_string(profile, views[view].period_type);
	profile->period_type.unit = rbp_profile_string(profile, views[view].period_unit);
	profile->period = view <= RBP_VIEW_WALL ? period->period : 1;
	profile->start_ns = period->start_ns;
	profile->duration_ns = period->duration_ns;
	return profile;
}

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

		if (limits->keep_label && !limits->keep_label(rbp_profile_text(copier->from, label->key)))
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
	rbp_labels_text(copier->to, &copy, "blame", blame ? blame : "");
	return rbp_profile_labels(copier->to, &copy);
}

void rbp_view_add(struct rbp_profile *to, enum rbp_view view, const struct rbp_slice *slice,
		  const struct rbp_view_limits *limits)
{
	const struct rbp_profile *from = slice->period;
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(to, from);

	for (const struct column *column = views[view].columns; column->name; column++) {
		int source = rbp_profile_find_type(from, column->source),
		    target = rbp_profile_find_type(to, column->name);

		for (size_t i = 0; source >= 0 && i < slice->count; i++) {
			const struct rbp_sample *sample = rbp_slice_at(slice, i);

			if (!sample->values[source] ||
			    (column->state &&
			     strcmp(rbp_profile_label_text(from, sample->key.labels, "state"), column->state) != 0))
				continue;
			uint32_t stack = copy_stack(&copier, sample->key.stack, limits->depth);
			uint32_t labels = copy_labels(&copier, sample->key.labels, column->blame, limits);
			rbp_value_add(&rbp_profile_sample(to, stack, labels)[target], sample->values[source]);
		}
	}
}
