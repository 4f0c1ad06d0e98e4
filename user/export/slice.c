#include "export/slice.h"

#include <string.h>

#include "export/identity.h"

int64_t rbp_slice_sum(const struct rbp_slice *slice, const char *type, const char *key, const char *text)
{
	int index = rbp_profile_find_type(slice->period, type);
	int64_t sum = 0;

	for (size_t i = 0; index >= 0 && i < slice->count; i++) {
		const struct rbp_sample *sample = rbp_slice_at(slice, i);

		if (sample->values[index] &&
		    (!key || strcmp(rbp_profile_label_text(slice->period, sample->key.labels, key), text) == 0))
			rbp_value_add(&sum, sample->values[index]);
	}
	return sum;
}

bool rbp_is_process_label(const char *key)
{
	return strcmp(key, "pid") == 0 || rbp_is_identity_label(key);
}

/* The group of each label set. The caller frees the result. */
static uint32_t *group_label_sets(const struct rbp_profile *period, rbp_label_test *test, size_t *group_count)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool distinct = { 0 };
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
			RBP_VEC_PUSH(&groups.slices, (struct rbp_slice){ period, groups.samples + start, size });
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
