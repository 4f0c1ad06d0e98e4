/* The statistics of allocations, and the warnings of what skews them. */
#pragma once
#include "profile/profile.h"

struct rbp_allocations;

void rbp_allocations_describe(const struct rbp_allocations *shared, struct rbp_profile *profile);
/* Warns, and starts the next period's counts. */
void rbp_allocations_report(struct rbp_allocations *shared);
