#include "profile/kept_trim.h"

#include "profile/kept.h"

struct candidate {
	struct rbp_kept_identity identity;
	uint64_t group; /* its service and its endpoint */
	struct rbp_kept_request request;
};

typedef RBP_VEC(struct candidate *) ranking;

struct trim {
	struct rbp_table candidates;
	uint32_t kept_types;
	int heading_type;
};

static int by_id(const void *a, const void *b)
{
	const struct candidate *first = *(void *const *)a, *second = *(void *const *)b;

	if (first->group != second->group)
		return RBP_COMPARE(first->group, second->group);
	return RBP_COMPARE(first->identity.id, second->identity.id)
		       ?: RBP_COMPARE(first->identity.start_ns, second->identity.start_ns);
}

static int by_duration(const void *a, const void *b)
{
	const struct candidate *first = *(void *const *)a, *second = *(void *const *)b;

	if (first->group != second->group || first->request.duration_ns == second->request.duration_ns)
		return by_id(a, b);
	return RBP_COMPARE(second->request.duration_ns, first->request.duration_ns);
}

static bool *reason_of(struct candidate *candidate, bool as_slowest)
{
	return as_slowest ? &candidate->request.is_slowest : &candidate->request.is_ordinary;
}

/* Takes one reason to be kept from all but each endpoint's first few. Returns whether any lost it. */
static bool limit(struct rbp_table *candidates, bool as_slowest, size_t most)
{
	ranking ranked = { 0 };
	bool is_over = false;

	RBP_TABLE_EACH(struct candidate, candidate, candidates)
		if (*reason_of(candidate, as_slowest))
			RBP_VEC_PUSH(&ranked, candidate);
	RBP_VEC_SORT(&ranked, as_slowest ? by_duration : by_id);
	for (size_t i = most; i < ranked.count; i++) {
		if (ranked.items[i]->group != ranked.items[i - most]->group)
			continue;
		*reason_of(ranked.items[i], as_slowest) = false;
		is_over = true;
	}
	RBP_VEC_FREE(&ranked);
	return is_over;
}

static bool keep_if_chosen(struct rbp_profile *profile, const struct rbp_sample *sample, struct rbp_sample_key *key,
			   void *context)
{
	const struct trim *trim = context;

	if (!rbp_sample_has(sample, trim->kept_types))
		return true;
	struct rbp_kept_identity identity = rbp_kept_identity_of(profile, key->labels);
	const struct candidate *candidate = rbp_table_find(&trim->candidates, &identity);

	if (!candidate || !(candidate->request.is_slowest || candidate->request.is_ordinary))
		return false;
	if (sample->values[trim->heading_type])
		key->labels = rbp_kept_relabel(profile, key->labels, &candidate->request);
	return true;
}

bool rbp_kept_trim(struct rbp_profile *profile)
{
	struct trim trim = { .candidates = RBP_TABLE(struct candidate, identity),
			     .kept_types = rbp_kept_types(profile),
			     .heading_type = rbp_type_index(profile, RBP_TYPE_KEPT_REQUESTS) };
	uint32_t service = rbp_label_key(profile, RBP_LABEL_SERVICE_NAME);

	for (uint32_t i = 0; trim.heading_type >= 0 && i < profile->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(profile, i);

		if (sample->values[trim.heading_type] <= 0)
			continue;
		struct rbp_kept_identity identity = rbp_kept_identity_of(profile, sample->key.labels);
		struct candidate *candidate = rbp_table_get(&trim.candidates, &identity, NULL);

		candidate->request = rbp_kept_heading(profile, sample);
		candidate->group = (uint64_t)rbp_profile_label(profile, sample->key.labels, service).text << 32 |
				   candidate->request.endpoint;
	}
	bool is_over = limit(&trim.candidates, true, RBP_KEPT_SLOWEST);

	is_over |= limit(&trim.candidates, false, RBP_KEPT_ORDINARY);
	if (is_over)
		rbp_samples_edit(profile, keep_if_chosen, &trim);
	rbp_table_clear(&trim.candidates);
	return is_over;
}
