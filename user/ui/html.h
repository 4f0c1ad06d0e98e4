/* One HTML file that needs no network. The page itself is in ui/page. */
#pragma once
#include "profile/profile.h"

struct rbp_html_diff {
	struct rbp_html_side {
		const char *name;
		const struct rbp_profile *profile;
		uint32_t type;
		double scale; /* what its values are multiplied by, to compare with the other's */
		const uint32_t *matches; /* for each function, a number that the same code has on the other side */
	} before, after;
	const char *text; /* the comparison in words */
};

/* The page has every sample type that has values, and opens on `type`. */
void rbp_html_write(const struct rbp_profile *profile, uint32_t type, FILE *out);
void rbp_html_write_diff(const struct rbp_html_diff *diff, FILE *out);
