#include "profile/types.h"

#include <string.h>

static const struct {
	const char *name;
	int64_t parts;
} count_units[] = { { "count", 1 }, { "thousandths", 1000 }, { "millionths", 1000000 }, { "billionths", 1000000000 } };

bool rbp_type_is_snapshot(const struct rbp_profile *profile, uint32_t type)
{
	const char *name = rbp_profile_text(profile, profile->types[type].name);

	return rbp_starts_with(name, "inuse_") || rbp_starts_with(name, "heap-live-");
}

uint32_t rbp_snapshot_types(const struct rbp_profile *profile)
{
	uint32_t mask = 0;

	for (uint32_t i = 0; i < profile->type_count; i++)
		mask |= (uint32_t)rbp_type_is_snapshot(profile, i) << i;
	return mask;
}

uint32_t rbp_used_types(const struct rbp_profile *profile)
{
	uint32_t mask = 0;

	for (uint32_t i = 0; i < profile->samples.count; i++)
		for (uint32_t type = 0; type < profile->type_count; type++)
			mask |= (uint32_t)(rbp_profile_sample_at(profile, i)->values[type] != 0) << type;
	return mask;
}

int rbp_type_over(const struct rbp_profile *profile, int64_t most)
{
	uint64_t sums[RBP_MAX_SAMPLE_TYPES] = { 0 };

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const int64_t *values = rbp_profile_sample_at(profile, i)->values;

		for (uint32_t type = 0; type < profile->type_count; type++) {
			sums[type] += values[type] < 0 ? -(uint64_t)values[type] : (uint64_t)values[type];
			if (sums[type] > (uint64_t)most)
				return (int)type;
		}
	}
	return -1;
}

const char *rbp_count_unit(int64_t parts)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(count_units) && count_units[i].parts < parts)
		i++;
	return count_units[i].name;
}

int64_t rbp_count_parts(const char *unit)
{
	for (size_t i = 0; i < ARRAY_SIZE(count_units); i++)
		if (strcmp(unit, count_units[i].name) == 0)
			return count_units[i].parts;
	return 0;
}

static bool refine(struct rbp_profile *profile, uint32_t type, int64_t parts, int64_t wanted)
{
	if (parts >= wanted)
		return true;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		int64_t *value = &((struct rbp_sample *)rbp_table_at(&profile->samples, i))->values[type];

		if (__builtin_mul_overflow(*value, wanted / parts, value))
			return false;
	}
	profile->types[type].unit = rbp_profile_string(profile, rbp_count_unit(wanted));
	return rbp_type_over(profile, INT64_MAX) < 0;
}

bool rbp_types_reconcile(struct rbp_profile *a, uint32_t a_type, struct rbp_profile *b, uint32_t b_type)
{
	int64_t a_parts = rbp_count_parts(rbp_profile_text(a, a->types[a_type].unit));
	int64_t b_parts = rbp_count_parts(rbp_profile_text(b, b->types[b_type].unit));

	return !a_parts || !b_parts || rbp_type_is_snapshot(a, a_type) ||
	       (refine(a, a_type, a_parts, b_parts) && refine(b, b_type, b_parts, a_parts));
}

static size_t rank_of(const char *name)
{
	static const char *const own[] = { "samples",  "cpu",		"wall",	       "gvl_blame",	"lock_blame",
					   "gc_count", "alloc_objects", "alloc_space", "inuse_objects", "inuse_space" };
	size_t rank = 0;

	while (rank < ARRAY_SIZE(own) && strcmp(own[rank], name) != 0)
		rank++;
	return rank;
}

int rbp_type_names_compare(const char *a, const char *b)
{
	return rank_of(a) != rank_of(b) ? (rank_of(a) < rank_of(b) ? -1 : 1) : strcmp(a, b);
}
