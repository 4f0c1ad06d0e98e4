/* Hashes of what a profile holds. They are the same in every run, and however the file was laid out. */
#pragma once
#include "profile/profile.h"

/* Of its samples, times and statistics. */
uint64_t rbp_fingerprint(const struct rbp_profile *profile);
/* Of rbperf's own cost, which no two recordings share and no filter changes. 0 if the profile does not give it. */
uint64_t rbp_fingerprint_of_statistics(const struct rbp_profile *profile);
/*
 * A set of uint64_t, with a hash of each stack, set of labels and sample type that has a value. A filter keeps or drops
 * all the samples that have one such key. With `names_only`, a frame counts only by its name, since folded stacks give
 * a file and a line only where two pieces of code share a name. The caller clears the set.
 */
struct rbp_table rbp_sample_keys(const struct rbp_profile *profile, bool names_only);
