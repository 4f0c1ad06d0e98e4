/* The sample types of a merge: those of any input. */
#pragma once
#include "base/log.h"
#include "profile/stat_sums.h"

/* A zeroed one is empty. Its bits and indexes are those of the sum's types. */
struct rbp_type_union {
	uint32_t in_all; /* the types that every input has */
	uint32_t related[RBP_MAX_SAMPLE_TYPES]; /* the types that an input has together with it, and theirs in turn */
	const char *input[RBP_MAX_SAMPLE_TYPES]; /* the name of the first that had it */
};

/* Gives the sum the input's types. Counts in different units are brought to the smaller. Borrows the name. */
int rbp_type_union_add(struct rbp_type_union *types, struct rbp_profile *sum, struct rbp_profile *input,
		       const char *name, struct rbp_error *err);
/* Refuses inputs that fall into groups with no type in common, and names the types that only some had. */
int rbp_type_union_finish(const struct rbp_type_union *types, const struct rbp_profile *sum,
			  struct rbp_stat_sums *stats, struct rbp_error *err);
/* An empty profile with the sum's types, in an order that does not depend on that of the inputs. The caller owns it. */
struct rbp_profile *rbp_type_union_profile(const struct rbp_profile *sum);
