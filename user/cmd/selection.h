/* The options that `report` and `diff` share: which samples, and which of their values. */
#pragma once
#include "base/moment.h"
#include "profile/filter.h"
#include "settings/setting.h"

/* A zeroed one selects everything. */
struct rbp_selection {
	struct rbp_filter filter;
	struct rbp_moment from, to;
	char *type; /* NULL if none was given */
	char *words; /* the filters as they would be typed; NULL if there are none */
	char *pattern;
	regex_t focus;
	struct rbp_pool texts;
};

extern const struct rbp_settings rbp_selection_settings;

/* The type that was asked for, or else `usual` (which may be NULL), or what suits the filters. -1 with err filled. */
int rbp_selection_type(const struct rbp_selection *selection, const struct rbp_profile *profile, const char *usual,
		       const char *name, struct rbp_error *err);
/*
 * Another tool's default type may be one that it did not measure. If so, this makes a type with values the default, and
 * leaves a note. `used` has a bit for each type that will do.
 */
void rbp_selection_avoid_empty(const struct rbp_selection *selection, struct rbp_profile *profile, uint32_t used);
/* The fix for a type that is empty, which names those that are not. The caller frees it. */
char *rbp_fix_for_empty_type(const struct rbp_profile *profile);
