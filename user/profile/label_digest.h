/*
 * Two files that were filtered from one recording may be merged if no sample is in both. Their labels would show that,
 * but a conversion to folded stacks or Datadog's format loses those. So it keeps a digest: for each label that filters
 * go by, 64 bits, with one set for each value that the samples had. If two digests share no bit for some label, the
 * files share no sample. Values may share a bit, so it does not follow the other way round.
 */
#pragma once
#include "profile/profile.h"

/* Of the samples that have a value of any of the sample types. `types` has a bit for each. */
struct rbp_label_digest rbp_label_digest_of(const struct rbp_profile *profile, uint32_t types);
void rbp_label_digest_add(struct rbp_label_digest *sum, const struct rbp_label_digest *more);
/* Whether no sample can be in both. */
bool rbp_label_digests_are_disjoint(const struct rbp_label_digest *a, const struct rbp_label_digest *b);
