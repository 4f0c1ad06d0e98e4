#include "cmd/shown_type.h"

#include <string.h>

#include "analysis/methods.h"
#include "base/file.h"
#include "profile/requests.h"
#include "profile/states.h"
#include "profile/statistics.h"
#include "profile/types.h"

static int64_t sum_of(const struct rbp_profile *profile, enum rbp_type_id id)
{
	int type = rbp_type_index(profile, id);

	return type < 0 ? 0 : rbp_profile_sum(profile, type, NULL, NULL);
}

static bool is_on_cpu(const char *state)
{
	return strcmp(state, rbp_state_names[RBP_RUNNING]) == 0 || strcmp(state, rbp_state_names[RBP_GC]) == 0;
}

/* The default, cpu, would show nothing of a wait or of blame, and little of a slow request. */
static const char *type_for_filters(const struct rbp_filter *filter, const struct rbp_profile *profile)
{
	if (filter->values[RBP_FILTER_VICTIM].count) {
		bool mostly_locks = sum_of(profile, RBP_TYPE_LOCK_BLAME) > sum_of(profile, RBP_TYPE_GVL_BLAME);

		return rbp_sample_type_name(mostly_locks ? RBP_TYPE_LOCK_BLAME : RBP_TYPE_GVL_BLAME);
	}
	if (rbp_filter_chooses_requests(filter))
		return rbp_sample_type_name(RBP_TYPE_WALL);
	RBP_VEC_EACH(state, &filter->values[RBP_FILTER_STATE])
		if (!is_on_cpu(*state))
			return rbp_sample_type_name(RBP_TYPE_WALL);
	return NULL;
}

static const char *how_to_record(const char *name)
{
	enum rbp_type_id type = rbp_sample_type_named(name);

	if (type >= RBP_TYPE_REQUESTS && type <= RBP_TYPE_CALL_TIME)
		return "record again, without --no-requests, or ";
	if (rbp_starts_with(name, "alloc_"))
		return "record with --alloc, or ";
	return rbp_starts_with(name, "inuse_") ? "record with --heap, or " : "";
}

int rbp_selection_type(const struct rbp_selection *selection, const struct rbp_profile *profile, const char *usual,
		       const char *name, struct rbp_error *err)
{
	const char *wanted = selection->type ?: usual ?: type_for_filters(&selection->filter, profile);
	int type = wanted ? rbp_profile_find_type(profile, wanted) : -1;
	char fix[512];

	if (type >= 0)
		return type;
	if (!selection->type)
		return (int)profile->default_type;
	snprintf(fix, sizeof(fix), "%sgive --type one of:", how_to_record(wanted));
	for (uint32_t i = 0; i < profile->type_count; i++)
		snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), " %s",
			 rbp_profile_text(profile, profile->types[i].name));
	rbp_error_set(err, fix, "%s has no sample type '%s'", name, wanted);
	return -1;
}

/* CPU time if there is any, then any other time. */
static int preference(const struct rbp_profile *profile, uint32_t type)
{
	return rbp_ends_with(rbp_profile_text(profile, profile->types[type].unit), "seconds") +
	       rbp_starts_with(rbp_profile_text(profile, profile->types[type].name), "cpu");
}

void rbp_selection_avoid_empty(const struct rbp_selection *selection, struct rbp_profile *profile, uint32_t used)
{
	const char *empty = rbp_profile_text(profile, profile->types[profile->default_type].name);
	const char *shown = type_for_filters(&selection->filter, profile) ?: empty;
	bool shows_default = !selection->type && rbp_profile_find_type(profile, shown) == (int)profile->default_type;
	bool default_has_values = used >> profile->default_type & 1;
	bool is_rbperfs = rbp_stat_find(profile, RBP_STAT_FORMAT);

	if (!shows_default || default_has_values || is_rbperfs || !used)
		return;
	profile->default_type = __builtin_ctz(used);
	for (uint32_t type = 0; type < profile->type_count; type++)
		if (used >> type & 1 && preference(profile, type) > preference(profile, profile->default_type))
			profile->default_type = type;
	rbp_stat_set_text(profile, RBP_STAT_EMPTY_DEFAULT_TYPE, empty);
}

static bool add_endpoint_frame(struct rbp_profile *profile, const struct rbp_sample *sample, struct rbp_sample_key *key,
			       void *type)
{
	const char *endpoint = rbp_label_text(profile, key->labels, RBP_LABEL_ENDPOINT);

	if (sample->values[*(uint32_t *)type] && *endpoint)
		key->stack = rbp_profile_push_name(profile, key->stack, endpoint);
	return true;
}

void rbp_selection_show_endpoints(struct rbp_profile *profile, uint32_t type)
{
	if (rbp_count_types(profile) >> type & 1 || rbp_type_index(profile, RBP_TYPE_KEPT_REQUESTS) == (int)type)
		rbp_samples_edit(profile, add_endpoint_frame, &type);
}

char *rbp_fix_for_empty_type(const struct rbp_profile *profile)
{
	struct rbp_bytes text;
	FILE *out = rbp_bytes_open(&text);
	uint32_t used = rbp_used_types(profile);

	fputs(used ? "give --type one that has values:" : "record it again", out);
	for (uint32_t type = 0; type < profile->type_count; type++)
		if (used >> type & 1)
			fprintf(out, " %s", rbp_profile_text(profile, profile->types[type].name));
	fclose(out);
	return text.data;
}
