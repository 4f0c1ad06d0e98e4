/* The summary as `-f json` prints it. docs/report.md lists the keys, which programs rely on. */
#pragma once
#include "profile/profile.h"

/* `type` is the one that the methods are ranked by. */
void rbp_summary_write_json(const struct rbp_profile *profile, uint32_t type, FILE *out);
/* The same with every method, site and class instead of the first few. */
void rbp_summary_write_full_json(const struct rbp_profile *profile, uint32_t type, FILE *out);
