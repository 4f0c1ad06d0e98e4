/* Objects and bytes, summed by the line that allocated them and by their class. Names are borrowed from the profile. */
#pragma once
#include "profile/profile.h"

/* The innermost line of Ruby code on a stack: `Class#new` and other C methods count for their caller. */
struct rbp_memory_site {
	uint32_t location;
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

struct rbp_memory_totals {
	int64_t objects, bytes;
	rbp_memory_sites sites; /* by their share of the objects or of the bytes, whichever is larger */
	rbp_memory_classes classes; /* by their objects */
};

/* Sums a pair of sample types: one of objects, and one of their bytes. Either is -1 if the profile lacks it. */
struct rbp_memory_sums {
	const struct rbp_profile *profile;
	int objects_type, bytes_type;
	struct rbp_table sites, labelled, classes;
};

struct rbp_memory_sums rbp_memory_sums_new(const struct rbp_profile *profile, int objects_type, int bytes_type);
void rbp_memory_sums_clear(struct rbp_memory_sums *sums);
/* The profile must have the type of objects. */
void rbp_memory_sums_add(struct rbp_memory_sums *sums, const struct rbp_sample *sample);
/* -1 if the site has no samples. */
int64_t rbp_memory_sums_objects_at(const struct rbp_memory_sums *sums, uint32_t location);
struct rbp_memory_totals rbp_memory_sums_rank(const struct rbp_memory_sums *sums);
void rbp_memory_totals_clear(struct rbp_memory_totals *totals);

/* The location of the stack's site. */
uint32_t rbp_memory_site_of(const struct rbp_profile *profile, uint32_t stack);
/* Both put the most objects first. */
void rbp_memory_sites_sort(rbp_memory_sites *sites);
void rbp_memory_classes_sort(rbp_memory_classes *classes);
