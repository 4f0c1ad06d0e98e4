#pragma once
#include "profile/profile.h"

struct rbp_class_growth {
	const char *class_name;
	int64_t objects, bytes; /* negative for a loss */
};

/* Reads `heap_growth` or `heap_change`. False for any other statistic. The name is borrowed from it. */
bool rbp_class_growth_of(const struct rbp_stat *stat, struct rbp_class_growth *growth);
/* Sorts the classes, and writes them. `unlisted_loss` is the most that a class which is not among them can have lost.
 */
void rbp_class_growth_write(struct rbp_profile *profile, const struct rbp_process_name *process,
			    struct rbp_class_growth *classes, size_t count, int64_t unlisted_loss);
