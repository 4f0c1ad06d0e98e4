/* The error for a selection that leaves no sample, which says what there is instead. */
#pragma once
#include "cmd/selection.h"

/* Adds to `examples`, up to a few, the values that the first filter by label could have had in this profile. */
void rbp_no_match_note(struct rbp_pool *examples, const struct rbp_filter *filter, const struct rbp_profile *profile);
/* For inputs that were in the time range. Returns -ENODATA. */
int rbp_no_match_of_filters(const struct rbp_selection *selection, const struct rbp_pool *examples,
			    struct rbp_error *err);
/*
 * For --request and --slower-than, given what they and the other filters left. Returns 0 if there is a report to give.
 */
int rbp_no_match_check_requests(const struct rbp_selection *selection, const struct rbp_pool *examples,
				const struct rbp_profile *selected, struct rbp_error *err);
/*
 * For inputs that were not in the range. `recorded` spans them all, and is zeroed if none could be read. Returns
 * -ENODATA.
 */
int rbp_no_match_of_time(const struct rbp_selection *selection, struct rbp_interval recorded, struct rbp_error *err);
