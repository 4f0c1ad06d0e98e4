/* Which sample type `report` and `diff` show. */
#pragma once
#include "cmd/selection.h"

/* The type that was asked for, or else `usual` (which may be NULL), or what suits the filters. -1 with err filled. */
int rbp_selection_type(const struct rbp_selection *selection, const struct rbp_profile *profile, const char *usual,
		       const char *name, struct rbp_error *err);
/*
 * Another tool's default type may be one that it did not measure. If so, this makes a type with values the default, and
 * leaves a note. `used` has a bit for each type that will do.
 */
void rbp_selection_avoid_empty(const struct rbp_selection *selection, struct rbp_profile *profile, uint32_t used);
/* Counts of requests have no stacks to show. If the type is one, its samples get their endpoint as a frame. */
void rbp_selection_show_endpoints(struct rbp_profile *profile, uint32_t type);
/* The fix for a type that is empty, which names those that are not. The caller frees it. */
char *rbp_fix_for_empty_type(const struct rbp_profile *profile);
