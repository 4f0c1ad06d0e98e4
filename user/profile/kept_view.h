/* Makes an ordinary profile of kept requests, so that any viewer can show them. */
#pragma once
#include "profile/profile.h"

/*
 * A profile with the kept requests, and no other time: its `wall`, `cpu`, `samples` and blame are their steps and
 * holders, with timestamps, and its calls are theirs. It has no counts of requests. The caller owns it.
 */
struct rbp_profile *rbp_kept_view(const struct rbp_profile *profile);
