/* Folded stacks, as flame graph tools read them: `root;caller;leaf 42`. */
#pragma once
#include "base/file.h"
#include "profile/profile.h"

/* One sorted line for each sequence of names with a value. In names, ';' becomes ':' and controls are escaped. */
void rbp_folded_write(const struct rbp_profile *profile, uint32_t type, FILE *out);
/* The same, and then the trailer, which says the type and the parts, if a reader needs it. */
void rbp_folded_write_with_trailer(const struct rbp_profile *profile, uint32_t type, FILE *out);
/*
 * Gives a profile with one type, `samples` unless the file says otherwise, and no duration. A few lines that are no
 * stacks are left out with a warning. `name` is for messages. The caller owns *out.
 */
int rbp_folded_read(const struct rbp_bytes *text, const char *name, struct rbp_profile **out, struct rbp_error *err);
