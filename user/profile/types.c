#include "profile/types.h"

#include <string.h>

static const struct {
	const char *name;
	int64_t scale;
} count_units[] = { { "count", 1 }, { "thousandths", 1000 }, { "millionths", 1000000 }, { "billionths", 1000000000 } };

bool rbp_type_is_live(const struct rbp_profile *profile, uint32_t type)
{
	const char *name = rbp_profile_text(profile, profile->types[type].name);
	enum rbp_type_id id = rbp_sample_type_named(name);

	if (id < RBP_TYPE_IDS)
		return rbp_type_rows[id].merge == RBP_MERGE_LAST;
	/* As Go's and Datadog's profilers name theirs. */
	return rbp_starts_with(name, "inuse_") || rbp_starts_with(name, "heap-live-");
}

uint32_t rbp_live_types(const struct rbp_profile *profile)
{
	uint32_t mask = 0;

	for (uint32_t i = 0; i < profile->type_count; i++)
		mask |= (uint32_t)rbp_type_is_live(profile, i) << i;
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

const char *rbp_count_unit(int64_t scale)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(count_units) && count_units[i].scale < scale)
		i++;
	return count_units[i].name;
}

int64_t rbp_count_scale(const char *unit)
{
	for (size_t i = 0; i < ARRAY_SIZE(count_units); i++)
		if (strcmp(unit, count_units[i].name) == 0)
			return count_units[i].scale;
	return 0;
}

/* Multiplies the values, if their unit is larger than the one that is wanted. */
static bool rescale(struct rbp_profile *profile, uint32_t type, int64_t scale, int64_t wanted)
{
	if (scale >= wanted)
		return true;
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		int64_t *value = &((struct rbp_sample *)rbp_table_at(&profile->samples, i))->values[type];

		if (__builtin_mul_overflow(*value, wanted / scale, value))
			return false;
	}
	profile->types[type].unit = rbp_profile_string(profile, rbp_count_unit(wanted));
	return rbp_type_over(profile, INT64_MAX) < 0;
}

bool rbp_types_reconcile(struct rbp_profile *a, uint32_t a_type, struct rbp_profile *b, uint32_t b_type)
{
	int64_t a_scale = rbp_count_scale(rbp_profile_text(a, a->types[a_type].unit));
	int64_t b_scale = rbp_count_scale(rbp_profile_text(b, b->types[b_type].unit));

	return !a_scale || !b_scale || rbp_type_is_live(a, a_type) ||
	       (rescale(a, a_type, a_scale, b_scale) && rescale(b, b_type, b_scale, a_scale));
}

int rbp_type_names_compare(const char *a, const char *b)
{
	return (int)rbp_sample_type_named(a) - (int)rbp_sample_type_named(b) ?: strcmp(a, b);
}
