/* Copies samples from one profile into another, with only the strings, frames and labels that they use. */
#pragma once
#include "profile/profile.h"

/* A profile with the same sample types, period and times, and no samples or statistics. */
struct rbp_profile *rbp_profile_new_like(const struct rbp_profile *model);
/* Its samples and statistics, with only the names and labels that those use. The caller owns the result. */
struct rbp_profile *rbp_profile_duplicate(const struct rbp_profile *profile);

/* Translates ids, each once. `from` must not grow while it is in use. */
struct rbp_copier {
	struct rbp_profile *to;
	const struct rbp_profile *from;
	int types[RBP_MAX_SAMPLE_TYPES]; /* each type's index in `to`, by name, or -1 */
	uint32_t *strings, *locations, *stacks, *label_sets; /* 0 until translated */
	RBP_VEC(uint32_t) path;
};

struct rbp_copier rbp_copier_new(struct rbp_profile *to, const struct rbp_profile *from);
void rbp_copier_clear(struct rbp_copier *copier);
uint32_t rbp_copy_string(struct rbp_copier *copier, uint32_t string);
uint32_t rbp_copy_location(struct rbp_copier *copier, uint32_t location);
uint32_t rbp_copy_stack(struct rbp_copier *copier, uint32_t stack);
struct rbp_label rbp_copy_label(struct rbp_copier *copier, const struct rbp_label *label);
uint32_t rbp_copy_labels(struct rbp_copier *copier, uint32_t labels);
/* Has later copies of this label set come out with `text` for that label, or without the label for "". */
void rbp_copy_relabel(struct rbp_copier *copier, uint32_t labels, enum rbp_label_id id, const char *text);
/* Adds the values of the types that `to` has too. A sample left with nothing but zeros is not copied. */
void rbp_copy_sample(struct rbp_copier *copier, struct rbp_sample_key key, const int64_t *values);
/* Likewise only the values of some types: `types` has a bit for each. */
void rbp_copy_some(struct rbp_copier *copier, const struct rbp_sample *sample, uint32_t types);

typedef bool rbp_sample_test(const struct rbp_profile *profile, const struct rbp_sample *sample, void *context);

/* Copies each sample that `keep` passes; all of them for NULL. */
void rbp_profile_copy(struct rbp_profile *to, const struct rbp_profile *from, rbp_sample_test *keep, void *context);
