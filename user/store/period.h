/*
 * A period is one profile of all the processes that the agent follows, for some seconds. Its samples carry their
 * process's identity as labels. The engine hands it over in one or more cuts, which are summed here.
 */
#pragma once
#include "base/file.h"
#include "profile/copy.h"

/* Gives `to` the sample types that only `from` has. */
void rbp_period_adopt_types(struct rbp_profile *to, const struct rbp_profile *from);
/* Adds a later period to *sum, which may be NULL. The live heap is a snapshot, so the later one replaces it. */
void rbp_period_append(struct rbp_profile **sum, const struct rbp_profile *next);
/* Replaces *period by one without these sample types, or the labels and frames that only they used. A bit for each. */
void rbp_period_drop_types(struct rbp_profile **period, uint32_t types);

typedef void rbp_profile_writer(const struct rbp_profile *profile, FILE *out);

/* What `write` writes, in memory. */
struct rbp_bytes rbp_period_encode(const struct rbp_profile *profile, rbp_profile_writer *write);
/* The size that gzipped bytes expand to. */
size_t rbp_expanded_size(const struct rbp_bytes *gzipped);
