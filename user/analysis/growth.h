/* Which sites and classes keep gaining live objects. docs/heap.md has the rules. */
#pragma once
#include "analysis/memory_sites.h"

struct rbp_growth {
	/* Sites with live objects from all through the recording that have outlived several collections. */
	rbp_memory_sites sites;
	/* Classes that had more old objects in the last census than in the first, and by how many. */
	rbp_memory_classes classes;
	bool has_census;
	bool too_few_collections; /* for a lack of growing sites to mean anything */
};

/* Takes the sums of all that a profile has allocated, and of all that is alive. Both lists have the most objects first.
 */
struct rbp_growth rbp_growth_find(const struct rbp_memory_sums *allocated, const struct rbp_memory_sums *live);
void rbp_growth_clear(struct rbp_growth *growth);
