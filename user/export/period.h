/* A period is a profile whose samples carry their process's identity as labels. */
#pragma once
#include "base/file.h"
#include "profile/copy.h"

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

/* Gives `to` the sample types that only `from` has. */
void rbp_period_adopt_types(struct rbp_profile *to, const struct rbp_profile *from);
/* Adds a later period to *sum, which may be NULL. The live heap is a snapshot, so the later one replaces it. */
void rbp_period_append(struct rbp_profile **sum, const struct rbp_profile *next);

typedef void rbp_profile_writer(const struct rbp_profile *profile, FILE *out);

/* What `write` writes, in memory. */
struct rbp_bytes rbp_period_encode(const struct rbp_profile *profile, rbp_profile_writer *write);
/* The size that gzipped bytes expand to. */
size_t rbp_expanded_size(const struct rbp_bytes *gzipped);
