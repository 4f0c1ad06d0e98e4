/* The values of `report --by`: what a row of its table is. */
#pragma once
#include "profile/profile.h"
#include "settings/setting.h"

struct rbp_row_kind {
	const char *name;
	/* Fails if the profile cannot have such rows. */
	int (*check)(const struct rbp_profile *profile, struct rbp_error *err);
	/* In place of the text summary. */
	void (*write)(const struct rbp_profile *profile, bool all, FILE *out);
};

extern const struct rbp_value_kind rbp_row_kind_value; /* const struct rbp_row_kind * */
const char *rbp_row_kind_choice(size_t index);
