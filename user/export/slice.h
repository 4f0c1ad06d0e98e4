/* Parts of a period, chosen without copying a sample. */
#pragma once
#include "store/period.h"

/* Some samples of a period, by index. */
struct rbp_slice {
	const struct rbp_profile *period;
	const uint32_t *samples; /* NULL: all of them */
	size_t count;
};

static inline struct rbp_slice rbp_slice_whole(const struct rbp_profile *period)
{
	return (struct rbp_slice){ .period = period, .count = period->samples.count };
}

static inline const struct rbp_sample *rbp_slice_at(const struct rbp_slice *slice, size_t index)
{
	return rbp_profile_sample_at(slice->period, slice->samples ? slice->samples[index] : index);
}

/* The values of one sample type: in the samples whose `label` is `text`, or in all of them if `text` is NULL. */
struct rbp_measure {
	enum rbp_type_id type;
	enum rbp_label_id label;
	const char *text;
};

/* Whether the sample has the measure's label, if that asks for one. */
bool rbp_measure_covers(const struct rbp_measure *measure, const struct rbp_profile *period,
			const struct rbp_sample *sample);
int64_t rbp_slice_sum(const struct rbp_slice *slice, const struct rbp_measure *measure);
/* Adds its values of the types that `to` has too. */
void rbp_slice_copy(struct rbp_profile *to, const struct rbp_slice *slice);
/* The label set of its first sample. In a group, that has the labels that all of them share. */
uint32_t rbp_slice_labels(const struct rbp_slice *slice);

/* A period's samples, ordered so that those of one group are together. */
struct rbp_groups {
	uint32_t *samples;
	RBP_VEC(struct rbp_slice) slices;
};

typedef bool rbp_label_test(const char *key);

/* A group is the samples that agree in every label that passes `test`. */
struct rbp_groups rbp_groups_new(const struct rbp_profile *period, rbp_label_test *test);
void rbp_groups_clear(struct rbp_groups *groups);
