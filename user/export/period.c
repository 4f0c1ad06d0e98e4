#include "export/period.h"

#include <endian.h>
#include <string.h>

#include "export/identity.h"
#include "profile/gains.h"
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

/* Each count has samples of its own, which would pile up if they were only zeroed. */
static void drop_snapshots(struct rbp_profile *profile)
{
	uint32_t types = rbp_snapshot_types(profile), others = (uint32_t)((1ULL << profile->type_count) - 1) & ~types;

	for (uint32_t i = profile->samples.count; types && i--;) {
		struct rbp_sample *sample = rbp_table_at(&profile->samples, i);
		struct rbp_sample_key key = sample->key;

		for (uint32_t type = 0; type < profile->type_count; type++)
			if (types >> type & 1)
				sample->values[type] = 0;
		if (!rbp_sample_has(sample, others))
			rbp_table_remove(&profile->samples, &key);
	}
}

static bool is_of_growth(const char *comment)
{
	struct rbp_process_name name;
	const char *statistic = rbp_process_statistic(comment, &name);

	return statistic && rbp_gains_take(statistic);
}

static void add_comments(struct rbp_profile *to, const struct rbp_profile *next)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *empty = rbp_profile_new();
	/* So that processes keep the names that they have. */
	RBP_CLEANUP(rbp_roster_clear) struct rbp_roster nobody = rbp_roster_new(empty);
	RBP_CLEANUP(rbp_gains_clear) struct rbp_gains gains = rbp_gains_new();

	rbp_gains_add(&gains, &nobody, to);
	rbp_gains_add(&gains, &nobody, next);
	rbp_comments_drop(to, rbp_comment_is_of_count);
	rbp_profile_copy_comments(to, next);
	rbp_comments_drop(to, is_of_growth);
	rbp_comments_combine(to);
	rbp_gains_finish(&gains, to);
}

void rbp_period_append(struct rbp_profile **sum, const struct rbp_profile *next)
{
	if (!*sum)
		*sum = rbp_profile_new_like(next);
	struct rbp_profile *to = *sum;

	rbp_period_adopt_types(to, next);
	drop_snapshots(to);
	rbp_profile_copy(to, next, NULL, NULL);
	add_comments(to, next);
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
