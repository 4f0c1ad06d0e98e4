/* Whose time a call is set against: an endpoint's, or that of the threads of one name. */
#pragma once
#include "analysis/analysis.h"

struct rbp_call_owners {
	const struct rbp_analysis *analysis; /* borrowed; it must have states */
	struct rbp_table counted; /* the endpoints that have a count of requests */
	struct rbp_table servers; /* the PIDs of the processes that wait for connections or for work */
	uint32_t *endpoints; /* for each stack, that of the samples under it */
	bool serves_web;
};

struct rbp_call_owners rbp_call_owners_new(const struct rbp_analysis *analysis);
void rbp_call_owners_clear(struct rbp_call_owners *owners);

/* NULL for calls that cannot be set against a whole, and for those of a server or a gem between requests. */
const struct rbp_group *rbp_call_owner(const struct rbp_call_owners *owners, const struct rbp_calls_key *key);
/* For a sample in an endpoint that has no count, its threads, which own the calls that endpoints share; else NULL. */
const struct rbp_group *rbp_sample_second_owner(const struct rbp_call_owners *owners, const struct rbp_sample *sample);
/* NULL if none was counted. `endpoint` is a string of the profile. */
const struct rbp_endpoint_requests *rbp_counted_requests(const struct rbp_call_owners *owners, uint32_t endpoint);
/* Whether it is of the main thread of a launched command that serves nobody. */
bool rbp_call_is_of_script(const struct rbp_call_owners *owners, const struct rbp_calls_row *row);
