/*
 * A profile in memory. Strings, functions, mappings, locations, stacks and label sets are interned and named by small
 * ids, and id 0 of each is its empty value. Stacks are nodes of one tree, so that they share their root ends; a node's
 * id is always above its parent's. Samples with the same stack and labels are one sample.
 */
#pragma once
#include "base/pool.h"
#include "base/table.h"
#include "profile/stat.h"

#define RBP_MAX_SAMPLE_TYPES 32
#define RBP_MAX_LABELS 32
#define RBP_NO_STRING UINT32_MAX

struct rbp_function {
	uint32_t name, file;
	int32_t start_line;
};

/* A piece of a binary in some process's memory. */
struct rbp_profile_mapping {
	uint64_t start, limit, offset;
	uint32_t file, build_id; /* strings; the id is in hex */
};

struct rbp_location {
	uint32_t function;
	int32_t line; /* 0: not known */
	uint32_t mapping, reserved; /* native frames have a mapping, and no others */
	uint64_t address;
};

struct rbp_stack {
	uint32_t parent, location; /* the location is the leaf's */
	uint32_t first_child; /* most nodes have no other, which spares a lookup in `branches` */
};

struct rbp_label {
	uint32_t key;
	uint32_t text; /* 0 for a number */
	uint32_t unit, reserved;
	int64_t number;
};

struct rbp_sample {
	struct rbp_sample_key {
		uint32_t stack, labels;
	} key;
	int64_t values[]; /* one for each sample type */
};

struct rbp_value_type {
	uint32_t name, unit;
};

struct rbp_profile {
	struct rbp_pool strings, label_sets;
	struct rbp_table functions, mappings, locations, branches, samples;
	struct {
		struct rbp_stack *items;
		uint32_t count, capacity;
	} stacks;
	struct rbp_value_type types[RBP_MAX_SAMPLE_TYPES], period_type;
	uint32_t type_count, default_type;
	int64_t period, start_ns, duration_ns; /* start_ns counts from the Unix epoch */
	struct rbp_stats stats; /* see statistics.h */
	uint32_t source; /* a string, not stored: the shell words that make `rbperf report` read this profile */
};

struct rbp_profile *rbp_profile_new(void);
void rbp_profile_free(struct rbp_profile **profile);

/* At most RBP_MAX_SAMPLE_TYPES. Earlier samples have 0 of it. Returns the type's index. */
uint32_t rbp_type_add(struct rbp_profile *profile, enum rbp_type_id type);
/* The type's index, or -1. */
int rbp_type_index(const struct rbp_profile *profile, enum rbp_type_id type);
/* The same two by name, for a type that comes from a file or from the user. */
uint32_t rbp_profile_add_type(struct rbp_profile *profile, const char *name, const char *unit);
int rbp_profile_find_type(const struct rbp_profile *profile, const char *name);

/* Every string of a profile is valid UTF-8: other bytes are escaped on the way in. */
uint32_t rbp_profile_bytes(struct rbp_profile *profile, const char *bytes, size_t size);
uint32_t rbp_profile_string(struct rbp_profile *profile, const char *text);
/* The id, or RBP_NO_STRING. */
uint32_t rbp_profile_find_string(const struct rbp_profile *profile, const char *text);
uint32_t rbp_profile_function(struct rbp_profile *profile, struct rbp_function function);
uint32_t rbp_profile_mapping(struct rbp_profile *profile, struct rbp_profile_mapping mapping);
uint32_t rbp_profile_location(struct rbp_profile *profile, struct rbp_location location);
/* The stack `parent` with one more frame at its leaf end. */
uint32_t rbp_profile_push(struct rbp_profile *profile, uint32_t parent, uint32_t location);
/* Likewise for a frame with a name and nothing else, such as "[lost]". */
uint32_t rbp_profile_push_name(struct rbp_profile *profile, uint32_t parent, const char *name);
/* The sample's values, to add to. The pointer is good until the next call. */
int64_t *rbp_profile_sample(struct rbp_profile *profile, uint32_t stack, uint32_t labels);

/* A label set being put together. Labels past RBP_MAX_LABELS, and empty texts, are ignored. */
struct rbp_labels {
	struct rbp_label items[RBP_MAX_LABELS];
	size_t count;
};

void rbp_label_add_text(struct rbp_profile *profile, struct rbp_labels *labels, enum rbp_label_id id, const char *text);
void rbp_label_add_number(struct rbp_profile *profile, struct rbp_labels *labels, enum rbp_label_id id, int64_t number);
/* The same two for a key that is not in the schema, such as a pod's label or one of Datadog's. */
void rbp_labels_text(struct rbp_profile *profile, struct rbp_labels *labels, const char *key, const char *text);
void rbp_labels_number(struct rbp_profile *profile, struct rbp_labels *labels, const char *key, int64_t number);
/* Takes that label out, if it is there. */
void rbp_label_remove(const struct rbp_profile *profile, struct rbp_labels *labels, enum rbp_label_id id);
/* A copy of an interned set, to change. */
struct rbp_labels rbp_labels_of(const struct rbp_profile *profile, uint32_t labels);
/* Sorts the labels and interns the set. */
uint32_t rbp_profile_labels(struct rbp_profile *profile, struct rbp_labels *labels);
/* Adds to one value of the sample with these labels. The profile must have the type. */
void rbp_sample_add(struct rbp_profile *profile, uint32_t stack, struct rbp_labels *labels, enum rbp_type_id type,
		    int64_t value);
/* Gives a sample another stack or other labels, or returns false to drop it. */
typedef bool rbp_sample_editor(struct rbp_profile *profile, const struct rbp_sample *sample, struct rbp_sample_key *key,
			       void *context);
/* Passes each sample to `edit`, with its key. Those that then have the same key become one. No id changes. */
void rbp_samples_edit(struct rbp_profile *profile, rbp_sample_editor *edit, void *context);
/* 0 if the profile has no such type. */
int64_t rbp_sample_value(const struct rbp_profile *profile, const struct rbp_sample *sample, enum rbp_type_id type);
/* Says that the set will soon be interned: see rbp_table_prefetch(). */
void rbp_profile_prefetch_labels(const struct rbp_profile *profile, struct rbp_labels *labels);
const struct rbp_label *rbp_profile_labels_at(const struct rbp_profile *profile, uint32_t labels, size_t *count);
/* NULL when the set has no such label. */
const struct rbp_label *rbp_label_find(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id);
/* "" when the set has no such label. */
const char *rbp_label_text(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id);
/* These two give 0 when the set has no such label. */
uint32_t rbp_label_string(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id);
int64_t rbp_label_number(const struct rbp_profile *profile, uint32_t labels, enum rbp_label_id id);
/* The id of the label's key among the profile's strings, for rbp_profile_label(); or RBP_NO_STRING. */
uint32_t rbp_label_key(const struct rbp_profile *profile, enum rbp_label_id id);
/* Quicker, by the id of the key. All zeros when the set has no such label. */
struct rbp_label rbp_profile_label(const struct rbp_profile *profile, uint32_t labels, uint32_t key);

static inline const char *rbp_profile_text(const struct rbp_profile *profile, uint32_t string)
{
	return rbp_pool_at(&profile->strings, string)->bytes;
}

static inline const struct rbp_function *rbp_profile_function_at(const struct rbp_profile *profile, uint32_t id)
{
	return rbp_table_at(&profile->functions, id);
}

static inline const char *rbp_profile_function_name(const struct rbp_profile *profile, uint32_t id)
{
	return rbp_profile_text(profile, rbp_profile_function_at(profile, id)->name);
}

static inline const struct rbp_profile_mapping *rbp_profile_mapping_at(const struct rbp_profile *profile, uint32_t id)
{
	return rbp_table_at(&profile->mappings, id);
}

static inline const struct rbp_location *rbp_profile_location_at(const struct rbp_profile *profile, uint32_t id)
{
	return rbp_table_at(&profile->locations, id);
}

static inline const struct rbp_stack *rbp_profile_stack_at(const struct rbp_profile *profile, uint32_t id)
{
	return &profile->stacks.items[id];
}

static inline const struct rbp_sample *rbp_profile_sample_at(const struct rbp_profile *profile, uint32_t index)
{
	return rbp_table_at(&profile->samples, index);
}

/* Whether it has a value of any of the sample types. `types` has a bit for each. */
static inline bool rbp_sample_has(const struct rbp_sample *sample, uint32_t types)
{
	for (; types; types &= types - 1)
		if (sample->values[__builtin_ctz(types)])
			return true;
	return false;
}

/* A sum that reaches either end of the range stays there, so that it can be found afterwards and refused. */
static inline void rbp_value_add(int64_t *sum, int64_t value)
{
	if (*sum != INT64_MAX && *sum != INT64_MIN && __builtin_add_overflow(*sum, value, sum))
		*sum = value < 0 ? INT64_MIN : INT64_MAX;
}

/* The id of the function at the stack's leaf. */
static inline uint32_t rbp_profile_leaf(const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_profile_location_at(profile, rbp_profile_stack_at(profile, stack)->location)->function;
}

static inline const char *rbp_profile_leaf_name(const struct rbp_profile *profile, uint32_t stack)
{
	return rbp_profile_function_name(profile, rbp_profile_leaf(profile, stack));
}
