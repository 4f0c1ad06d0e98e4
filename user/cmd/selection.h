/* The options that `report` and `diff` share: which samples, and which of their values. */
#pragma once
#include "base/time_point.h"
#include "profile/filter.h"
#include "settings/setting.h"

/* A zeroed one selects everything. */
struct rbp_selection {
	struct rbp_filter filter;
	struct rbp_time_point from, to;
	char *type; /* NULL if none was given */
	char *words; /* the filters as they would be typed; NULL if there are none */
	char *pattern;
	regex_t focus;
	struct rbp_pool texts;
};

extern const struct rbp_settings rbp_selection_settings;
/* More options for the same struct, which only `report` has. */
extern const struct rbp_settings rbp_request_choice_settings;
