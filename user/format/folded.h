/* Folded stacks, as flame graph tools read them: `root;caller;leaf 42`. */
#pragma once
#include "profile/profile.h"

/* One sorted line for each sequence of names with a value. In names, ';' becomes ':' and controls are escaped. */
void rbp_folded_write(const struct rbp_profile *profile, uint32_t type, FILE *out);
