#include "merge/order.h"

#include <string.h>

#include "profile/copy.h"

struct placed {
	uint32_t place; /* of its stack */
	uint32_t labels, sample; /* in the copy; in the original */
};

static int compare_numbers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int compare_strings(const void *left, const void *right, void *profile)
{
	return strcmp(rbp_profile_text(profile, *(const uint32_t *)left),
		      rbp_profile_text(profile, *(const uint32_t *)right));
}

static int compare_locations(const void *left, const void *right, void *context)
{
	const struct rbp_copier *copier = context;
	int64_t keys[2][10];

	for (int side = 0; side < 2; side++) {
		const struct rbp_location *location =
			rbp_profile_location_at(copier->from, *(const uint32_t *)(side ? right : left));
		const struct rbp_function *function = rbp_profile_function_at(copier->from, location->function);
		const struct rbp_profile_mapping *mapping = rbp_profile_mapping_at(copier->from, location->mapping);

		memcpy(keys[side],
		       (int64_t[]){ copier->strings[function->name], copier->strings[function->file],
				    function->start_line, location->line, (int64_t)location->address,
				    copier->strings[mapping->file], copier->strings[mapping->build_id],
				    (int64_t)mapping->start, (int64_t)mapping->limit, (int64_t)mapping->offset },
		       sizeof(keys[side]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(keys[0]); i++)
		if (keys[0][i] != keys[1][i])
			return compare_numbers(keys[0][i], keys[1][i]);
	return 0;
}

static int compare_samples(const void *left, const void *right, void *profile)
{
	const struct placed *a = left, *b = right;
	size_t a_count, b_count;

	if (a->place != b->place)
		return compare_numbers(a->place, b->place);
	const struct rbp_label *first = rbp_profile_labels_at(profile, a->labels, &a_count);
	const struct rbp_label *second = rbp_profile_labels_at(profile, b->labels, &b_count);

	for (size_t i = 0; i < RBP_MIN(a_count, b_count); i++) {
		int order =
			compare_numbers(first[i].key, second[i].key) ?: compare_numbers(first[i].text, second[i].text);

		order = order ?: compare_numbers(first[i].number, second[i].number);
		if ((order = order ?: compare_numbers(first[i].unit, second[i].unit)))
			return order;
	}
	return compare_numbers((int64_t)a_count, (int64_t)b_count);
}

/* The ids below `count`, sorted. The caller frees them. */
static uint32_t *sorted_ids(uint32_t count, int (*compare)(const void *, const void *, void *), const void *context)
{
	uint32_t *ids = rbp_alloc(count, sizeof(*ids));

	for (uint32_t id = 0; id < count; id++)
		ids[id] = id;
	qsort_r(ids, count, sizeof(*ids), compare, (void *)context);
	return ids;
}

/*
 * Numbers the stacks as a depth-first walk would, if it took each node's children in the order of their new locations.
 * No children are sorted: nodes are visited location by location, and each takes the next free range, of its subtree's
 * size, within its parent's. A last pass adds the parent's place to that offset. The caller frees the places.
 */
static uint32_t *place_stacks(const struct rbp_copier *copier)
{
	const struct rbp_stack *nodes = copier->from->stacks.items;
	uint32_t count = copier->from->stacks.count, *places = rbp_alloc(count, sizeof(*places));
	RBP_CLEANUP(rbp_free) uint32_t *sizes = rbp_alloc(count, sizeof(*sizes)); /* without the node itself */
	RBP_CLEANUP(rbp_free) uint32_t *used = rbp_alloc(count, sizeof(*used)); /* by the children placed so far */
	RBP_CLEANUP(rbp_free) uint32_t *next = rbp_alloc(count, sizeof(*next)); /* with the same location */
	RBP_CLEANUP(rbp_free) uint32_t *first = rbp_alloc(copier->to->locations.count, sizeof(*first));

	for (uint32_t id = count - 1; id; id--) {
		sizes[nodes[id].parent] += sizes[id] + 1;
		next[id] = first[copier->locations[nodes[id].location]];
		first[copier->locations[nodes[id].location]] = id;
	}
	for (uint32_t location = 0; location < copier->to->locations.count; location++) {
		for (uint32_t id = first[location]; id; id = next[id]) {
			places[id] = used[nodes[id].parent] + 1;
			used[nodes[id].parent] += sizes[id] + 1;
		}
	}
	for (uint32_t id = 1; id < count; id++)
		places[id] += places[nodes[id].parent];
	return places;
}

void rbp_profile_copy_in_order(struct rbp_profile *to, const struct rbp_profile *from, enum rbp_label_id label,
			       const bool *without)
{
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(to, from);
	RBP_CLEANUP(rbp_free) uint32_t *strings = sorted_ids(from->strings.entries.count, compare_strings, from);

	for (uint32_t i = 0; i < from->strings.entries.count; i++)
		rbp_copy_string(&copier, strings[i]);
	RBP_CLEANUP(rbp_free) uint32_t *locations = sorted_ids(from->locations.count, compare_locations, &copier);

	for (uint32_t i = 0; i < from->locations.count; i++)
		rbp_copy_location(&copier, locations[i]);
	RBP_CLEANUP(rbp_free) uint32_t *places = place_stacks(&copier);
	RBP_CLEANUP(rbp_free) struct placed *samples = rbp_alloc(from->samples.count, sizeof(*samples));

	for (uint32_t i = 0; i < from->samples.count; i++) {
		struct rbp_sample_key old = rbp_profile_sample_at(from, i)->key;

		if (without[old.labels])
			rbp_copy_relabel(&copier, old.labels, label, "");
		samples[i] = (struct placed){ .place = places[old.stack],
					      .labels = rbp_copy_labels(&copier, old.labels),
					      .sample = i };
	}
	qsort_r(samples, from->samples.count, sizeof(*samples), compare_samples, to);
	for (uint32_t i = 0; i < from->samples.count; i++)
		rbp_copy_some(&copier, rbp_profile_sample_at(from, samples[i].sample), UINT32_MAX);
}
