#include "profile/label_digest.h"

/* Their order is part of the file format. */
static const enum rbp_label_id digested[RBP_DIGEST_LABELS] = { RBP_LABEL_PID, RBP_LABEL_THREAD_ID,
							       RBP_LABEL_THREAD_NAME, RBP_LABEL_STATE,
							       RBP_LABEL_ENDPOINT };

/* Numbers are not hashed, so that neighbouring ids never share a bit. */
struct rbp_label_digest rbp_label_digest_of(const struct rbp_profile *profile, uint32_t types)
{
	RBP_CLEANUP(rbp_free) bool *used = rbp_alloc(profile->label_sets.entries.count, sizeof(*used));
	struct rbp_label_digest digest = { 0 };

	for (uint32_t i = 0; i < profile->samples.count; i++)
		used[rbp_profile_sample_at(profile, i)->key.labels] |=
			rbp_sample_has(rbp_profile_sample_at(profile, i), types);
	for (int i = 0; i < RBP_DIGEST_LABELS; i++) {
		uint32_t key = rbp_label_key(profile, digested[i]);

		for (uint32_t id = 0; id < profile->label_sets.entries.count; id++) {
			struct rbp_label label = rbp_profile_label(profile, id, key);
			uint64_t value = label.text ? rbp_stable_hash(0, rbp_profile_text(profile, label.text))
						    : (uint64_t)label.number;

			digest.bits[i] |= (uint64_t)used[id] << value % 64;
		}
	}
	return digest;
}

void rbp_label_digest_add(struct rbp_label_digest *sum, const struct rbp_label_digest *more)
{
	for (int i = 0; i < RBP_DIGEST_LABELS; i++)
		sum->bits[i] = sum->bits[i] && more->bits[i] ? sum->bits[i] | more->bits[i] : 0;
}

bool rbp_label_digests_are_disjoint(const struct rbp_label_digest *a, const struct rbp_label_digest *b)
{
	for (int i = 0; i < RBP_DIGEST_LABELS; i++)
		if (a->bits[i] && b->bits[i] && !(a->bits[i] & b->bits[i]))
			return true;
	return false;
}
