/* The live objects of processes that ended before their recording did. */
#pragma once
#include "profile/profile.h"

/*
 * An early release did not record which processes had ended. Returns whether this is such a file, and one of several
 * processes with live objects did not last for the whole of it.
 */
bool rbp_heaps_may_have_ended(const struct rbp_profile *profile);
