#include "merge/sample_types.h"

#include <errno.h>
#include <string.h>

#include "profile/types.h"

#define ONE_AT_A_TIME "report on these files one at a time"

static const char *name_of(const struct rbp_profile *profile, uint32_t type)
{
	return rbp_profile_text(profile, profile->types[type].name);
}

static const char *unit_of(const struct rbp_profile *profile, uint32_t type)
{
	return rbp_profile_text(profile, profile->types[type].unit);
}

static bool is_better_default(const char *name, const char *than)
{
	const char *cpu = rbp_sample_type_name(RBP_TYPE_CPU);

	return strcmp(than, cpu) != 0 && (strcmp(name, cpu) == 0 || rbp_type_names_compare(name, than) < 0);
}

/* Any rule will do that does not depend on the order: the first type by name, and of that the shortest period. */
static bool has_better_period(const struct rbp_profile *input, const struct rbp_profile *sum)
{
	int order =
		strcmp(rbp_profile_text(input, input->period_type.name), rbp_profile_text(sum, sum->period_type.name))
			?: strcmp(rbp_profile_text(input, input->period_type.unit),
				  rbp_profile_text(sum, sum->period_type.unit));

	if (!input->period != !sum->period)
		return input->period;
	return order ? order < 0 : input->period < sum->period;
}

static void take_settings(struct rbp_profile *sum, const struct rbp_profile *input, bool first)
{
	const char *usual = name_of(input, input->default_type);

	if (first || is_better_default(usual, name_of(sum, sum->default_type)))
		sum->default_type = rbp_profile_find_type(sum, usual);
	if (!first && !has_better_period(input, sum))
		return;
	sum->period = input->period;
	sum->period_type.name = rbp_profile_string(sum, rbp_profile_text(input, input->period_type.name));
	sum->period_type.unit = rbp_profile_string(sum, rbp_profile_text(input, input->period_type.unit));
}

int rbp_type_union_add(struct rbp_type_union *types, struct rbp_profile *sum, struct rbp_profile *input,
		       const char *name, struct rbp_error *err)
{
	bool first = !sum->type_count;
	uint32_t own = 0, related = 0;

	for (uint32_t i = 0; i < input->type_count; i++) {
		int index = rbp_profile_find_type(sum, name_of(input, i));

		if (index < 0 && sum->type_count == RBP_MAX_SAMPLE_TYPES)
			return rbp_fail(err, -E2BIG, ONE_AT_A_TIME,
					"cannot merge %s: that makes more than the limit of 32 sample types", name);
		if (index < 0) {
			index = (int)rbp_profile_add_type(sum, name_of(input, i), unit_of(input, i));
			types->input[index] = name;
		}
		if (own >> index & 1)
			return rbp_fail(err, -EINVAL, ONE_AT_A_TIME,
					"cannot merge %s: it has two sample types called %s", name, name_of(input, i));
		if (!rbp_types_reconcile(sum, index, input, i))
			return rbp_fail(err, -ERANGE, "round the counts that have fractions",
					"cannot merge %s: in fractions, the counts are too large for the limit of 2^63",
					name);
		if (strcmp(unit_of(sum, index), unit_of(input, i)) != 0)
			return rbp_fail(err, -EINVAL, ONE_AT_A_TIME,
					"cannot merge %s: it has %s in %s, and earlier files in %s", name,
					name_of(input, i), unit_of(input, i), unit_of(sum, index));
		own |= 1U << index;
		related |= own | types->related[index];
	}
	for (uint32_t i = 0; i < sum->type_count; i++)
		types->related[i] = related >> i & 1 ? related : types->related[i];
	types->in_all = first ? own : types->in_all & own;
	take_settings(sum, input, first);
	return 0;
}

int rbp_type_union_finish(const struct rbp_type_union *types, const struct rbp_profile *sum,
			  struct rbp_stat_sums *stats, struct rbp_error *err)
{
	for (uint32_t i = 0; i < sum->type_count; i++) {
		if (!(types->related[0] >> i & 1))
			return rbp_fail(err, -EINVAL, ONE_AT_A_TIME,
					"cannot merge %s: it has no sample type in common with %s", types->input[i],
					types->input[0]);
		if (!(types->in_all >> i & 1))
			rbp_stat_sums_add(
				stats, &(struct rbp_stat){ .id = RBP_STAT_PARTIAL_TYPE, .text = name_of(sum, i) }, 0);
	}
	return 0;
}

static int compare_types(const void *left, const void *right, void *profile)
{
	return rbp_type_names_compare(name_of(profile, *(const uint32_t *)left),
				      name_of(profile, *(const uint32_t *)right));
}

struct rbp_profile *rbp_type_union_profile(const struct rbp_profile *sum)
{
	struct rbp_profile *profile = rbp_profile_new();
	uint32_t order[RBP_MAX_SAMPLE_TYPES];

	for (uint32_t i = 0; i < sum->type_count; i++)
		order[i] = i;
	qsort_r(order, sum->type_count, sizeof(*order), compare_types, (void *)sum);
	for (uint32_t i = 0; i < sum->type_count; i++)
		rbp_profile_add_type(profile, name_of(sum, order[i]), unit_of(sum, order[i]));
	take_settings(profile, sum, true);
	return profile;
}
