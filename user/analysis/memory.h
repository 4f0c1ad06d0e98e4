/* What allocates and what stays alive, from a profile alone. Names are borrowed from the profile. */
#pragma once
#include "profile/profile.h"

/* The innermost line of Ruby code on a stack: `Class#new` and other C methods count for their caller. */
struct rbp_memory_site {
	uint32_t location;
	uint32_t stack; /* its heaviest */
	const char *class_name, *endpoint; /* with the most objects; "" if there is none */
	int64_t objects, bytes;
	bool past_major; /* if it is growing: some of its objects outlived a major collection */
};

struct rbp_memory_class {
	const char *name;
	int64_t objects, bytes;
};

typedef RBP_VEC(struct rbp_memory_site) rbp_memory_sites;
typedef RBP_VEC(struct rbp_memory_class) rbp_memory_classes;

/* Sites are in the order of their share of the objects or of the bytes, whichever is larger; classes, of the objects.
 */
struct rbp_memory_totals {
	int64_t objects, bytes;
	rbp_memory_sites sites;
	rbp_memory_classes classes;
};

struct rbp_memory {
	bool has_allocated, has_live, has_census;
	bool too_few_collections; /* for a lack of growing sites to mean anything */
	struct rbp_memory_totals allocated, live;
	/* Sites with live objects from all through the recording that have outlived several collections. */
	rbp_memory_sites growing;
	/* Classes that had more old objects in the last census than in the first, and by how many. */
	rbp_memory_classes grown;
};

void rbp_memory_analyse(const struct rbp_profile *profile, struct rbp_memory *memory);
void rbp_memory_free(struct rbp_memory *memory);
