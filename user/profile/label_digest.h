/* A few words on the labels of a selection's samples, which tell it from another when a conversion has lost them. */
#pragma once
#include "profile/profile.h"

/* Of the samples that have any of the types, which are bits. */
struct rbp_label_digest rbp_label_digest_of(const struct rbp_profile *profile, uint32_t types);
void rbp_label_digest_add(struct rbp_label_digest *sum, const struct rbp_label_digest *more);
/* Whether no sample can be in both. */
bool rbp_label_digest_exclude(const struct rbp_label_digest *a, const struct rbp_label_digest *b);
