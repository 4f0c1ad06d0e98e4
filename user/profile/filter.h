/*
 * Narrows a profile by its labels, frames and times. Three kinds of sample cannot be narrowed at will. The counts of
 * requests know only their process and endpoint, so any other filter drops them. Calls also know their stack, and
 * outside requests their thread's name. A kept request stays or goes whole.
 */
#pragma once
#include <regex.h>

#include "profile/coverage.h"

enum rbp_filter_kind {
	RBP_FILTER_PID,
	RBP_FILTER_THREAD, /* a name or an id */
	RBP_FILTER_STATE,
	RBP_FILTER_ENDPOINT,
	RBP_FILTER_SPAN, /* the id of a span, of its local root or of its trace */
	RBP_FILTER_VICTIM, /* an endpoint or a thread's name */
	RBP_FILTER_SERVICE,
	RBP_FILTER_KINDS,
};

/* A sample must match one value of each kind that has any. */
struct rbp_filter {
	RBP_VEC(const char *) values[RBP_FILTER_KINDS];
	const regex_t *focus; /* the name or file of some frame; may be NULL */
	const char *pattern; /* the source of that */
	/* Since the epoch, or both 0. A sample that straddles a bound is split; one without a time is left out. */
	struct rbp_interval range;
	/* Judge blame by who waited instead of by the holder, so that it explains the waits that are left. */
	bool blame_by_victim;
	/*
	 * With either, all that is left is the kept requests that match, and the counts to compare them with. States,
	 * victims and the focus are then ignored: they are for the profile that kept_view.h makes of those requests.
	 */
	struct rbp_request_choice {
		bool by_id, by_duration;
		int64_t id, slower_than_ns;
	} requests;
};

static inline bool rbp_filter_chooses_requests(const struct rbp_filter *filter)
{
	return filter->requests.by_id || filter->requests.by_duration;
}

/* Whether it has a state, a victim or a focus, each of which would take only a part of a request. */
bool rbp_filter_divides_requests(const struct rbp_filter *filter);

/* A new profile, for the caller to own. It still has the statistics of the processes that it has no samples of. */
struct rbp_profile *rbp_filter_apply(const struct rbp_filter *filter, const struct rbp_profile *profile);
/* Whether it has timestamps, without which a range leaves nothing. */
bool rbp_filter_can_cut(const struct rbp_profile *profile);
bool rbp_filter_names_pid(const struct rbp_filter *filter, int64_t pid);
/* Frees the lists. The texts and the regular expression are borrowed. */
void rbp_filter_clear(struct rbp_filter *filter);
