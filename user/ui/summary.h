/* A profile in one screen of text. */
#pragma once
#include "analysis/summary.h"

struct rbp_summary_options {
	bool all; /* every row of each table */
	const char *written; /* the file that a recording went to, if it is to be named */
};

/* `type` is the one that the methods are ranked by. */
void rbp_summary_write(const struct rbp_profile *profile, uint32_t type, FILE *out);
void rbp_summary_write_with(const struct rbp_profile *profile, uint32_t type, struct rbp_summary_options options,
			    FILE *out);
/* The same without colour, 100 columns wide. The caller frees it. */
char *rbp_summary_plain_text(const struct rbp_summary *summary);
