#include "profile/profile.h"

#include <string.h>

#include "base/text.h"

/* A stack that is not its parent's first child. */
struct branch {
	struct branch_key {
		uint32_t parent, location;
	} key;
	uint32_t stack;
};

static uint32_t intern(struct rbp_table *table, const void *key)
{
	return rbp_table_index(table, rbp_table_get(table, key, NULL));
}

struct rbp_profile *rbp_profile_new(void)
{
	struct rbp_profile *profile = rbp_alloc(1, sizeof(*profile));

	profile->functions = RBP_SET(struct rbp_function);
	profile->mappings = RBP_SET(struct rbp_profile_mapping);
	profile->locations = RBP_SET(struct rbp_location);
	profile->branches = RBP_TABLE(struct branch, key);
	profile->samples = RBP_TABLE(struct rbp_sample, key);
	rbp_pool_add(&profile->strings, "", 0);
	rbp_pool_add(&profile->label_sets, "", 0);
	rbp_profile_function(profile, (struct rbp_function){ 0 });
	rbp_profile_mapping(profile, (struct rbp_profile_mapping){ 0 });
	rbp_profile_location(profile, (struct rbp_location){ 0 });
	RBP_VEC_PUSH(&profile->stacks, (struct rbp_stack){ 0 });
	return profile;
}

void rbp_profile_free(struct rbp_profile **profile)
{
	if (!*profile)
		return;
	rbp_pool_clear(&(*profile)->strings);
	rbp_pool_clear(&(*profile)->label_sets);
	rbp_table_clear(&(*profile)->functions);
	rbp_table_clear(&(*profile)->mappings);
	rbp_table_clear(&(*profile)->locations);
	rbp_table_clear(&(*profile)->branches);
	RBP_VEC_FREE(&(*profile)->stacks);
	rbp_table_clear(&(*profile)->samples);
	rbp_stats_clear(&(*profile)->stats);
	rbp_free(profile);
}

uint32_t rbp_profile_add_type(struct rbp_profile *profile, const char *name, const char *unit)
{
	struct rbp_value_type *type = &profile->types[profile->type_count];
	RBP_CLEANUP(rbp_table_clear) struct rbp_table narrow = profile->samples;

	type->name = rbp_profile_string(profile, name);
	type->unit = rbp_profile_string(profile, unit);
	profile->samples = RBP_TABLE(struct rbp_sample, key);
	profile->samples.entry_size = narrow.entry_size + sizeof(int64_t);
	for (uint32_t i = 0; i < narrow.count; i++) {
		const struct rbp_sample *sample = rbp_table_at(&narrow, i);

		memcpy(rbp_table_get(&profile->samples, &sample->key, NULL), sample, narrow.entry_size);
	}
	return profile->type_count++;
}

int rbp_profile_find_type(const struct rbp_profile *profile, const char *name)
{
	for (uint32_t i = 0; i < profile->type_count; i++)
		if (strcmp(rbp_profile_text(profile, profile->types[i].name), name) == 0)
			return (int)i;
	return -1;
}

uint32_t rbp_type_add(struct rbp_profile *profile, enum rbp_type_id type)
{
	return rbp_profile_add_type(profile, rbp_sample_type_name(type), rbp_sample_type_unit(type));
}

int rbp_type_index(const struct rbp_profile *profile, enum rbp_type_id type)
{
	return rbp_profile_find_type(profile, rbp_sample_type_name(type));
}

uint32_t rbp_profile_bytes(struct rbp_profile *profile, const char *bytes, size_t size)
{
	uint32_t id;

	if (rbp_pool_find(&profile->strings, bytes, size, &id))
		return id;
	RBP_CLEANUP(rbp_free) char *valid = rbp_text_utf8(bytes, size);
	return rbp_pool_add(&profile->strings, valid, strlen(valid));
}

uint32_t rbp_profile_string(struct rbp_profile *profile, const char *text)
{
	return rbp_profile_bytes(profile, text, strlen(text));
}

uint32_t rbp_profile_function(struct rbp_profile *profile, struct rbp_function function)
{
	return intern(&profile->functions, &function);
}

uint32_t rbp_profile_mapping(struct rbp_profile *profile, struct rbp_profile_mapping mapping)
{
	return intern(&profile->mappings, &mapping);
}

uint32_t rbp_profile_location(struct rbp_profile *profile, struct rbp_location location)
{
	return intern(&profile->locations, &location);
}

uint32_t rbp_profile_push(struct rbp_profile *profile, uint32_t parent, uint32_t location)
{
	uint32_t first = profile->stacks.items[parent].first_child, fresh = profile->stacks.count;

	if (!parent && !location)
		return 0;
	if (!first) {
		profile->stacks.items[parent].first_child = fresh;
	} else if (profile->stacks.items[first].location == location) {
		return first;
	} else {
		struct branch *branch =
			rbp_table_get(&profile->branches, &(struct branch_key){ parent, location }, NULL);

		if (branch->stack)
			return branch->stack;
		branch->stack = fresh;
	}
	RBP_VEC_PUSH(&profile->stacks, (struct rbp_stack){ .parent = parent, .location = location });
	return fresh;
}

uint32_t rbp_profile_push_name(struct rbp_profile *profile, uint32_t parent, const char *name)
{
	struct rbp_function function = { .name = rbp_profile_string(profile, name) };
	struct rbp_location location = { .function = rbp_profile_function(profile, function) };

	return rbp_profile_push(profile, parent, rbp_profile_location(profile, location));
}

int64_t *rbp_profile_sample(struct rbp_profile *profile, uint32_t stack, uint32_t labels)
{
	struct rbp_sample *sample = rbp_table_get(&profile->samples, &(struct rbp_sample_key){ stack, labels }, NULL);

	return sample->values;
}

void rbp_sample_add(struct rbp_profile *profile, uint32_t stack, struct rbp_labels *labels, enum rbp_type_id type,
		    int64_t value)
{
	int64_t *values = rbp_profile_sample(profile, stack, rbp_profile_labels(profile, labels));

	rbp_value_add(&values[rbp_type_index(profile, type)], value);
}

void rbp_samples_edit(struct rbp_profile *profile, rbp_sample_editor *edit, void *context)
{
	RBP_CLEANUP(rbp_table_clear) struct rbp_table samples = profile->samples;

	profile->samples = (struct rbp_table){ .key_size = samples.key_size, .entry_size = samples.entry_size };
	for (uint32_t i = 0; i < samples.count; i++) {
		const struct rbp_sample *sample = rbp_table_at(&samples, i);
		struct rbp_sample_key key = sample->key;

		if (!edit(profile, sample, &key, context))
			continue;
		int64_t *sums = rbp_profile_sample(profile, key.stack, key.labels);

		for (uint32_t type = 0; type < profile->type_count; type++)
			rbp_value_add(&sums[type], sample->values[type]);
	}
}

int64_t rbp_sample_value(const struct rbp_profile *profile, const struct rbp_sample *sample, enum rbp_type_id type)
{
	int index = rbp_type_index(profile, type);

	return index < 0 ? 0 : sample->values[index];
}

void rbp_labels_text(struct rbp_profile *profile, struct rbp_labels *labels, const char *key, const char *text)
{
	if (*text && labels->count < RBP_MAX_LABELS)
		labels->items[labels->count++] = (struct rbp_label){ .key = rbp_profile_string(profile, key),
								     .text = rbp_profile_string(profile, text) };
}

void rbp_labels_number(struct rbp_profile *profile, struct rbp_labels *labels, const char *key, int64_t number)
{
	if (labels->count < RBP_MAX_LABELS)
		labels->items[labels->count++] =
			(struct rbp_label){ .key = rbp_profile_string(profile, key), .number = number };
}

void rbp_label_add_text(struct rbp_profile *profile, struct rbp_labels *labels, enum rbp_label_id id, const char *text)
{
	rbp_labels_text(profile, labels, rbp_label_name(id), text);
}

void rbp_label_add_number(struct rbp_profile *profile, struct rbp_labels *labels, enum rbp_label_id id, int64_t number)
{
	rbp_labels_number(profile, labels, rbp_label_name(id), number);
}

void rbp_label_remove(const struct rbp_profile *profile, struct rbp_labels *labels, enum rbp_label_id id)
{
	uint32_t key = rbp_label_key(profile, id);
	size_t kept = 0;

	for (size_t i = 0; i < labels->count; i++)
		if (labels->items[i].key != key)
			labels->items[kept++] = labels->items[i];
	labels->count = kept;
}

struct rbp_labels rbp_labels_of(const struct rbp_profile *profile, uint32_t labels)
{
	struct rbp_labels copy = { .count = 0 };
	const struct rbp_label *items = rbp_profile_labels_at(profile, labels, &copy.count);

	memcpy(copy.items, items, copy.count * sizeof(*items));
	return copy;
}

static bool label_precedes(const struct rbp_label *a, const struct rbp_label *b)
{
	return a->key != b->key ? a->key < b->key : memcmp(a, b, sizeof(*a)) < 0;
}

/* Not qsort(): the sets are small, and mostly in order. */
static void sort_labels(struct rbp_labels *labels)
{
	for (size_t i = 1; i < labels->count; i++) {
		struct rbp_label label = labels->items[i];
		size_t at = i;

		for (; at && label_precedes(&label, &labels->items[at - 1]); at--)
			labels->items[at] = labels->items[at - 1];
		labels->items[at] = label;
	}
}

uint32_t rbp_profile_labels(struct rbp_profile *profile, struct rbp_labels *labels)
{
	sort_labels(labels);
	return rbp_pool_add(&profile->label_sets, labels->items, labels->count * sizeof(*labels->items));
}

void rbp_profile_prefetch_labels(const struct rbp_profile *profile, struct rbp_labels *labels)
{
	sort_labels(labels);
	rbp_pool_prefetch(&profile->label_sets, labels->items, labels->count * sizeof(*labels->items));
}

const struct rbp_label *rbp_profile_labels_at(const struct rbp_profile *profile, uint32_t labels, size_t *count)
{
	const struct rbp_pool_item *set = rbp_pool_at(&profile->label_sets, labels);

	*count = set->size / sizeof(struct rbp_label);
	return set->bytes;
}

const struct rbp_label *rbp_label_find(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id)
{
	size_t count;
	const struct rbp_label *items = rbp_profile_labels_at(profile, labels, &count);

	for (size_t i = 0; i < count; i++)
		if (strcmp(rbp_profile_text(profile, items[i].key), rbp_label_name(id)) == 0)
			return &items[i];
	return NULL;
}

uint32_t rbp_profile_find_string(const struct rbp_profile *profile, const char *text)
{
	uint32_t id;

	return rbp_pool_find(&profile->strings, text, strlen(text), &id) ? id : RBP_NO_STRING;
}

struct rbp_label rbp_profile_label(const struct rbp_profile *profile, uint32_t labels, uint32_t key)
{
	size_t count;
	const struct rbp_label *items = rbp_profile_labels_at(profile, labels, &count);

	for (size_t i = 0; i < count; i++)
		if (items[i].key == key)
			return items[i];
	return (struct rbp_label){ 0 };
}

const char *rbp_label_text(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id)
{
	const struct rbp_label *label = rbp_label_find(profile, labels, id);

	return rbp_profile_text(profile, label ? label->text : 0);
}

uint32_t rbp_label_string(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id)
{
	const struct rbp_label *label = rbp_label_find(profile, labels, id);

	return label ? label->text : 0;
}

int64_t rbp_label_number(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id)
{
	const struct rbp_label *label = rbp_label_find(profile, labels, id);

	return label ? label->number : 0;
}

uint32_t rbp_label_key(const struct rbp_profile *profile, enum rbp_label_id id)
{
	return rbp_profile_find_string(profile, rbp_label_name(id));
}
