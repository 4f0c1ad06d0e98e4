/* The lines where busy threads slept or were blocked, which a table of CPU time cannot show. */
#pragma once
#include "analysis/place.h"
#include "analysis/summary.h"

struct rbp_wait_site {
	struct rbp_place place;
	enum rbp_state state;
	int64_t ns;
	bool is_mostly_calls; /* which have a table of their own */
};

typedef RBP_VEC(struct rbp_wait_site) rbp_wait_sites;

/* The longest first. */
rbp_wait_sites rbp_wait_sites_of(const struct rbp_summary *summary);
void rbp_wait_sites_free(rbp_wait_sites *sites);
