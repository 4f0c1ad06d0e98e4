/* Holds a sum of profiles to as many kept requests as one recording has. */
#pragma once
#include "profile/profile.h"

/*
 * Leaves each endpoint of each service the slowest of its slowest requests, and those of its ordinary ones that have
 * the lowest ids. The result is the same whether or not parts of the sum were trimmed before. No id of the profile
 * changes. Returns whether any sample did.
 */
bool rbp_kept_trim(struct rbp_profile *profile);
