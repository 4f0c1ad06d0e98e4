/*
 * Sums profiles: the periods of one agent, the hosts of one service, or runs of one program. The sum is the same in
 * whatever order they come, and says enough of its inputs to stand for them in a later merge. It adds all that it is
 * given: overlaps.h chooses inputs that have no samples in common. Of their kept requests it has only as many as one
 * recording would.
 */
#pragma once
#include "base/log.h"
#include "profile/filter.h"

struct rbp_merge;

struct rbp_merge *rbp_merge_new(void);
void rbp_merge_free(struct rbp_merge **merge);

/*
 * Takes *profile, and adds what passes the filter, which may be NULL. The filter's lists and the name, which is for
 * messages, are borrowed until the end. Refuses a profile that has a sample type in another unit than the rest.
 */
int rbp_merge_add(struct rbp_merge *merge, struct rbp_profile **profile, const struct rbp_filter *filter,
		  const char *name, struct rbp_error *err);
/*
 * The sum, for the caller to own; something must have been added. Its duration is the time that any input covers.
 * Refuses inputs that have no sample type in common, and sums of 2^63 or more.
 */
int rbp_merge_finish(struct rbp_merge *merge, struct rbp_profile **out, struct rbp_error *err);
