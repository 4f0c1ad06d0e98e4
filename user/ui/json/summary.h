/* The summary as `-f json` prints it. docs/report.md lists the keys, which programs rely on. */
#pragma once
#include <jansson.h>

#include "profile/profile.h"

/* `type` is the one that the methods are ranked by. */
void rbp_summary_write_json(const struct rbp_profile *profile, uint32_t type, FILE *out);
/* The same with every method, site and class instead of the first few. */
void rbp_summary_write_full_json(const struct rbp_profile *profile, uint32_t type, FILE *out);
/* Either, with the keys of `more` added or replaced. Takes over `more`, which may be NULL. */
void rbp_summary_write_json_with(const struct rbp_profile *profile, uint32_t type, bool is_full, json_t *more,
				 FILE *out);
