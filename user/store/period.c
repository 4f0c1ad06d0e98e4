#include "store/period.h"

#include <endian.h>
#include <string.h>

#include "profile/periods.h"
#include "profile/statistics.h"
#include "profile/types.h"

static void adopt_period_type(struct rbp_profile *to, const struct rbp_profile *from)
{
	to->period_type.name = rbp_profile_string(to, rbp_profile_text(from, from->period_type.name));
	to->period_type.unit = rbp_profile_string(to, rbp_profile_text(from, from->period_type.unit));
}

void rbp_period_adopt_types(struct rbp_profile *to, const struct rbp_profile *from)
{
	if (!to->type_count) {
		to->default_type = from->default_type;
		adopt_period_type(to, from);
	}
	if (!to->period)
		to->period = from->period;
	for (uint32_t i = 0; i < from->type_count && to->type_count < RBP_MAX_SAMPLE_TYPES; i++) {
		const char *name = rbp_profile_text(from, from->types[i].name);

		if (rbp_profile_find_type(to, name) < 0)
			rbp_profile_add_type(to, name, rbp_profile_text(from, from->types[i].unit));
	}
}

/* Each count of live objects has samples of its own, which would pile up if they were only zeroed. */
static void drop_snapshots(struct rbp_profile *profile)
{
	uint32_t types = rbp_live_types(profile), others = (uint32_t)((1ULL << profile->type_count) - 1) & ~types;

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

void rbp_period_append(struct rbp_profile **sum, const struct rbp_profile *next)
{
	if (!*sum)
		*sum = rbp_profile_new_like(next);
	struct rbp_profile *to = *sum;

	rbp_period_adopt_types(to, next);
	drop_snapshots(to);
	rbp_profile_copy(to, next, NULL, NULL);
	rbp_stats_add_period(to, next);
	to->duration_ns = RBP_MAX(to->duration_ns, next->start_ns + next->duration_ns - to->start_ns);
}

void rbp_period_drop_types(struct rbp_profile **period, uint32_t types)
{
	if (!types)
		return;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *from = *period;
	struct rbp_profile *to = *period = rbp_profile_new();

	for (uint32_t i = 0; i < from->type_count; i++) {
		if (types >> i & 1)
			continue;
		if (i == from->default_type)
			to->default_type = to->type_count;
		rbp_profile_add_type(to, rbp_profile_text(from, from->types[i].name),
				     rbp_profile_text(from, from->types[i].unit));
	}
	adopt_period_type(to, from);
	to->period = from->period;
	to->start_ns = from->start_ns;
	to->duration_ns = from->duration_ns;
	rbp_profile_copy(to, from, NULL, NULL);
	rbp_stats_copy(to, from);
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
