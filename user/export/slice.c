#include "export/slice.h"

#include <string.h>

bool rbp_measure_covers(const struct rbp_measure *measure, const struct rbp_profile *period,
			const struct rbp_sample *sample)
{
	return !measure->text || strcmp(rbp_label_text(period, sample->key.labels, measure->label), measure->text) == 0;
}

int64_t rbp_slice_sum(const struct rbp_slice *slice, const struct rbp_measure *measure)
{
	int index = rbp_type_index(slice->period, measure->type);
	int64_t sum = 0;

	for (size_t i = 0; index >= 0 && i < slice->count; i++) {
		const struct rbp_sample *sample = rbp_slice_at(slice, i);

		if (sample->values[index] && rbp_measure_covers(measure, slice->period, sample))
			rbp_value_add(&sum, sample->values[index]);
	}
	return sum;
}

void rbp_slice_copy(struct rbp_profile *to, const struct rbp_slice *slice)
{
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(to, slice->period);

	for (size_t i = 0; i < slice->count; i++)
		rbp_copy_sample(&copier, rbp_slice_at(slice, i)->key, rbp_slice_at(slice, i)->values);
}

uint32_t rbp_slice_labels(const struct rbp_slice *slice)
{
	return rbp_slice_at(slice, 0)->key.labels;
}

/* The group of each label set. The caller frees the result. */
static uint32_t *group_label_sets(const struct rbp_profile *period, rbp_label_test *test, size_t *group_count)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool distinct = { 0 };
	/* For each key: 1 if it passes, -1 if not, 0 until it has been tested. */
	RBP_CLEANUP(rbp_free) int8_t *verdicts = rbp_alloc(period->strings.entries.count, sizeof(*verdicts));
	uint32_t *groups = rbp_alloc(period->label_sets.entries.count, sizeof(*groups));

	for (uint32_t set = 0; set < period->label_sets.entries.count; set++) {
		struct rbp_label kept[RBP_MAX_LABELS];
		size_t count, kept_count = 0;
		const struct rbp_label *labels = rbp_profile_labels_at(period, set, &count);

		for (size_t i = 0; i < count; i++) {
			if (!verdicts[labels[i].key])
				verdicts[labels[i].key] = test(rbp_profile_text(period, labels[i].key)) ? 1 : -1;
			if (verdicts[labels[i].key] > 0)
				kept[kept_count++] = labels[i];
		}
		groups[set] = rbp_pool_add(&distinct, kept, kept_count * sizeof(*kept));
	}
	*group_count = distinct.entries.count;
	return groups;
}

/* A counting sort: `places` holds first the size of each group, and then where its next sample goes. */
struct rbp_groups rbp_groups_new(const struct rbp_profile *period, rbp_label_test *test)
{
	size_t count;
	RBP_CLEANUP(rbp_free) uint32_t *group_of = group_label_sets(period, test, &count);
	RBP_CLEANUP(rbp_free) size_t *places = rbp_alloc(count, sizeof(*places));
	struct rbp_groups groups = { .samples = rbp_alloc(period->samples.count, sizeof(*groups.samples)) };

	for (uint32_t i = 0; i < period->samples.count; i++)
		places[group_of[rbp_profile_sample_at(period, i)->key.labels]]++;
	for (size_t group = 0, start = 0; group < count; group++) {
		size_t size = places[group];

		if (size)
			RBP_VEC_PUSH(&groups.slices, (struct rbp_slice){ .period = period,
									 .samples = groups.samples + start,
									 .count = size });
		places[group] = start;
		start += size;
	}
	for (uint32_t i = 0; i < period->samples.count; i++)
		groups.samples[places[group_of[rbp_profile_sample_at(period, i)->key.labels]]++] = i;
	return groups;
}

void rbp_groups_clear(struct rbp_groups *groups)
{
	rbp_free(&groups->samples);
	RBP_VEC_FREE(&groups->slices);
}
