#include "backend/period.h"

#include <endian.h>
#include <string.h>

#include "backend/identity.h"
#include "profile/heaps.h"
#include "profile/types.h"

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

void rbp_period_adopt_types(struct rbp_profile *to, const struct rbp_profile *from)
{
	if (!to->type_count) {
		to->default_type = from->default_type;
		to->period_type.name = rbp_profile_string(to, rbp_profile_text(from, from->period_type.name));
		to->period_type.unit = rbp_profile_string(to, rbp_profile_text(from, from->period_type.unit));
	}
	if (!to->period)
		to->period = from->period;
	for (uint32_t i = 0; i < from->type_count && to->type_count < RBP_MAX_SAMPLE_TYPES; i++) {
		const char *name = rbp_profile_text(from, from->types[i].name);

		if (rbp_profile_find_type(to, name) < 0)
			rbp_profile_add_type(to, name, rbp_profile_text(from, from->types[i].unit));
	}
}

void rbp_period_append(struct rbp_profile **sum, const struct rbp_profile *next)
{
	if (!*sum)
		*sum = rbp_profile_new_like(next);
	struct rbp_profile *to = *sum;

	rbp_period_adopt_types(to, next);
	for (uint32_t type = 0; type < to->type_count; type++)
		if (rbp_type_is_snapshot(to, type))
			for (uint32_t i = 0; i < to->samples.count; i++)
				((struct rbp_sample *)rbp_table_at(&to->samples, i))->values[type] = 0;
	rbp_comments_drop(to, rbp_comment_is_of_count);
	rbp_profile_copy(to, next, NULL, NULL);
	rbp_profile_copy_comments(to, next);
	rbp_comments_combine(to);
	to->duration_ns = RBP_MAX(to->duration_ns, next->start_ns + next->duration_ns - to->start_ns);
}

struct rbp_bytes rbp_period_encode(const struct rbp_profile *profile, rbp_profile_writer *write)
{
	struct rbp_bytes bytes = { 0 };
	FILE *out = rbp_bytes_open(&bytes);

	write(profile, out);
	fclose(out);
	return bytes;
}

size_t rbp_expanded_size(const struct rbp_bytes *gzipped)
{
	uint32_t size;

	memcpy(&size, gzipped->data + gzipped->size - sizeof(size), sizeof(size));
	return le32toh(size);
}
