/* The kept requests that `report --request` or `--slower-than` has left of a profile, and what they have in common. */
#pragma once
#include "analysis/call_lines.h"
#include "analysis/story_phases.h"
#include "profile/filter.h"

/* Requests have a line in common if it takes at least this much of each. */
#define RBP_SHARED_PERCENT 5

struct rbp_chosen_request {
	const struct rbp_kept_request *kept;
	const struct rbp_endpoint_requests *peers; /* all those of its endpoint; NULL if they are not counted */
	struct rbp_phases phases;
	rbp_call_lines calls;
	bool may_lack_calls;
};

/* The time of all the chosen requests at one line and in one state. */
struct rbp_shared_part {
	struct rbp_phase_part part;
	size_t requests; /* that have it in common */
};

struct rbp_chosen_requests {
	const struct rbp_profile *profile; /* borrowed */
	struct rbp_request_choice choice;
	struct rbp_responsible responsible;
	rbp_kept_requests kept;
	rbp_requests counts;
	RBP_VEC(struct rbp_chosen_request) list; /* the slowest first */
	RBP_VEC(struct rbp_shared_part) shared; /* the longest first */
	int64_t total_ns; /* of the list */
	/* Of all requests, kept or not. The second is 0 if there are no counts. */
	int64_t slow_count, count, max_ns;
	enum rbp_count_quality slow_quality;
};

/* For a profile that has been through a filter with this choice. `every_step` is as for rbp_phases_of(). */
struct rbp_chosen_requests rbp_chosen_requests_of(const struct rbp_profile *profile, struct rbp_request_choice choice,
						  bool every_step);
void rbp_chosen_requests_clear(struct rbp_chosen_requests *chosen);
