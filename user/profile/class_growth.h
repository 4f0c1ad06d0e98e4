/*
 * How many old objects each class gained or lost between a process's first census and its last. The statistic
 * `heap_growth.N` has the classes that gained most, and `heap_change.N` the rest.
 */
#pragma once
#include "profile/profile.h"

struct rbp_class_growth {
	const char *class_name;
	int64_t objects, bytes; /* negative for a loss */
};

/* Reads `heap_growth` or `heap_change`. False for any other statistic. The name is borrowed from it. */
bool rbp_class_growth_of(const struct rbp_stat *stat, struct rbp_class_growth *growth);
/* Sorts and writes the classes. `unlisted_loss` is the most that a class which is not listed can have lost. */
void rbp_class_growth_write(struct rbp_profile *profile, const struct rbp_process_name *process,
			    struct rbp_class_growth *classes, size_t count, int64_t unlisted_loss);
/* Whether all the gains and losses, without their signs, add up to less than 2^63. */
bool rbp_class_growth_fits(const struct rbp_profile *profile);

/* The sums of all the statistics of RBP_TOPIC_GROWTH, over periods or over the inputs of a merge. */
struct rbp_growth_sums {
	struct rbp_table processes, classes;
	struct rbp_pool names;
};

struct rbp_growth_sums rbp_growth_sums_new(void);
void rbp_growth_sums_clear(struct rbp_growth_sums *sums);
/* Adds those of one input, which was recorded at that time. It skips the statistics of other topics. */
void rbp_growth_sums_add(struct rbp_growth_sums *sums, const struct rbp_stats *input, struct rbp_interval time);
/* Appends the sums to the profile's statistics. Returns false if one is 2^63 or more. */
bool rbp_growth_sums_write(const struct rbp_growth_sums *sums, struct rbp_profile *profile);
