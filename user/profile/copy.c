#include "profile/copy.h"

#include "profile/statistics.h"
#include <string.h>

struct rbp_profile *rbp_profile_new_like(const struct rbp_profile *model)
{
	struct rbp_profile *profile = rbp_profile_new();

	for (uint32_t i = 0; i < model->type_count; i++)
		rbp_profile_add_type(profile, rbp_profile_text(model, model->types[i].name),
				     rbp_profile_text(model, model->types[i].unit));
	profile->default_type = model->default_type;
	profile->period_type.name = rbp_profile_string(profile, rbp_profile_text(model, model->period_type.name));
	profile->period_type.unit = rbp_profile_string(profile, rbp_profile_text(model, model->period_type.unit));
	profile->period = model->period;
	profile->start_ns = model->start_ns;
	profile->duration_ns = model->duration_ns;
	return profile;
}

struct rbp_profile *rbp_profile_duplicate(const struct rbp_profile *profile)
{
	struct rbp_profile *copy = rbp_profile_new_like(profile);

	rbp_profile_copy(copy, profile, NULL, NULL);
	rbp_stats_copy(copy, profile);
	return copy;
}

struct rbp_copier rbp_copier_new(struct rbp_profile *to, const struct rbp_profile *from)
{
	struct rbp_copier copier = {
		.to = to,
		.from = from,
		.strings = rbp_alloc(from->strings.entries.count, sizeof(uint32_t)),
		.locations = rbp_alloc(from->locations.count, sizeof(uint32_t)),
		.stacks = rbp_alloc(from->stacks.count, sizeof(uint32_t)),
		.label_sets = rbp_alloc(from->label_sets.entries.count, sizeof(uint32_t)),
	};

	/* The index comes first, since a foreign file may have two types of one name. */
	for (uint32_t i = 0; i < from->type_count; i++) {
		uint32_t name = rbp_copy_string(&copier, from->types[i].name);

		copier.types[i] = i < to->type_count && to->types[i].name == name
					  ? (int)i
					  : rbp_profile_find_type(to, rbp_profile_text(to, name));
	}
	return copier;
}

void rbp_copier_clear(struct rbp_copier *copier)
{
	rbp_free(&copier->strings);
	rbp_free(&copier->locations);
	rbp_free(&copier->stacks);
	rbp_free(&copier->label_sets);
	RBP_VEC_FREE(&copier->path);
}

uint32_t rbp_copy_string(struct rbp_copier *copier, uint32_t string)
{
	if (string && !copier->strings[string]) {
		const struct rbp_pool_item *item = rbp_pool_at(&copier->from->strings, string);

		copier->strings[string] = rbp_pool_add(&copier->to->strings, item->bytes, item->size);
	}
	return copier->strings[string];
}

uint32_t rbp_copy_location(struct rbp_copier *copier, uint32_t location)
{
	if (!location || copier->locations[location])
		return copier->locations[location];
	struct rbp_location copy = *rbp_profile_location_at(copier->from, location);
	struct rbp_function function = *rbp_profile_function_at(copier->from, copy.function);
	struct rbp_profile_mapping mapping = *rbp_profile_mapping_at(copier->from, copy.mapping);

	function.name = rbp_copy_string(copier, function.name);
	function.file = rbp_copy_string(copier, function.file);
	mapping.file = rbp_copy_string(copier, mapping.file);
	mapping.build_id = rbp_copy_string(copier, mapping.build_id);
	copy.function = rbp_profile_function(copier->to, function);
	copy.mapping = rbp_profile_mapping(copier->to, mapping);
	return copier->locations[location] = rbp_profile_location(copier->to, copy);
}

uint32_t rbp_copy_stack(struct rbp_copier *copier, uint32_t stack)
{
	for (uint32_t id = stack; id && !copier->stacks[id]; id = rbp_profile_stack_at(copier->from, id)->parent)
		RBP_VEC_PUSH(&copier->path, id);
	while (copier->path.count) {
		uint32_t id = copier->path.items[--copier->path.count];
		const struct rbp_stack *node = rbp_profile_stack_at(copier->from, id);

		copier->stacks[id] = rbp_profile_push(copier->to, copier->stacks[node->parent],
						      rbp_copy_location(copier, node->location));
	}
	return copier->stacks[stack];
}

uint32_t rbp_copy_labels(struct rbp_copier *copier, uint32_t labels)
{
	if (!labels || copier->label_sets[labels])
		return copier->label_sets[labels];
	struct rbp_labels copy;
	const struct rbp_label *items = rbp_profile_labels_at(copier->from, labels, &copy.count);

	for (size_t i = 0; i < copy.count; i++)
		copy.items[i] = rbp_copy_label(copier, &items[i]);
	return copier->label_sets[labels] = rbp_profile_labels(copier->to, &copy);
}

void rbp_copy_relabel(struct rbp_copier *copier, uint32_t labels, enum rbp_label_id id, const char *text)
{
	struct rbp_labels copy;
	size_t count;
	const struct rbp_label *items = rbp_profile_labels_at(copier->from, labels, &count);

	if (copier->label_sets[labels])
		return;
	copy.count = 0;
	for (size_t i = 0; i < count; i++)
		if (strcmp(rbp_profile_text(copier->from, items[i].key), rbp_label_name(id)) != 0)
			copy.items[copy.count++] = rbp_copy_label(copier, &items[i]);
	rbp_label_add_text(copier->to, &copy, id, text);
	copier->label_sets[labels] = rbp_profile_labels(copier->to, &copy);
}

void rbp_copy_sample(struct rbp_copier *copier, struct rbp_sample_key key, const int64_t *values)
{
	int64_t *sums = NULL;

	for (uint32_t i = 0; i < copier->from->type_count; i++) {
		if (!values[i] || copier->types[i] < 0)
			continue;
		if (!sums)
			sums = rbp_profile_sample(copier->to, rbp_copy_stack(copier, key.stack),
						  rbp_copy_labels(copier, key.labels));
		rbp_value_add(&sums[copier->types[i]], values[i]);
	}
}

void rbp_copy_some(struct rbp_copier *copier, const struct rbp_sample *sample, uint32_t types)
{
	int64_t values[RBP_MAX_SAMPLE_TYPES] = { 0 };

	for (uint32_t i = 0; i < copier->from->type_count; i++)
		values[i] = types >> i & 1 ? sample->values[i] : 0;
	rbp_copy_sample(copier, sample->key, values);
}

void rbp_profile_copy(struct rbp_profile *to, const struct rbp_profile *from, rbp_sample_test *keep, void *context)
{
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(to, from);

	for (uint32_t i = 0; i < from->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(from, i);

		if (!keep || keep(from, sample, context))
			rbp_copy_sample(&copier, sample->key, sample->values);
	}
}

struct rbp_label rbp_copy_label(struct rbp_copier *copier, const struct rbp_label *label)
{
	return (struct rbp_label){ .key = rbp_copy_string(copier, label->key),
				   .text = rbp_copy_string(copier, label->text),
				   .unit = rbp_copy_string(copier, label->unit),
				   .number = label->number };
}
