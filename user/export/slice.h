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
	return (struct rbp_slice){ period, NULL, period->samples.count };
}

static inline const struct rbp_sample *rbp_slice_at(const struct rbp_slice *slice, size_t index)
{
	return rbp_profile_sample_at(slice->period, slice->samples ? slice->samples[index] : index);
}

/* The sum of a sample type, over the samples whose label `key` is `text`, or all if `key` is NULL. */
int64_t rbp_slice_sum(const struct rbp_slice *slice, const char *type, const char *key, const char *text);

/* A period's samples, ordered so that those of one group are together. */
struct rbp_groups {
	uint32_t *samples;
	RBP_VEC(struct rbp_slice) slices;
};

typedef bool rbp_label_test(const char *key);

/* A group is the samples that agree in every label that passes `test`. */
struct rbp_groups rbp_groups_new(const struct rbp_profile *period, rbp_label_test *test);
void rbp_groups_clear(struct rbp_groups *groups);
/* The test that gives a group for each process. */
bool rbp_is_process_label(const char *key);
