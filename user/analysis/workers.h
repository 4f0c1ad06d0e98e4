/* The threads that a server has for requests, or a job runner for jobs, and what they did with their time. */
#pragma once
#include "analysis/breakdown.h"

struct rbp_workers {
	const struct rbp_server *server; /* NULL if there are none; of several, the one with most threads */
	int64_t threads, processes; /* at a time */
	int64_t lifetime_ns;
	struct rbp_state_times busy;
	struct rbp_state_times between; /* the part of that which is in no request */
	struct rbp_state_times intake; /* the busy time of the threads that hand requests to these */
};

struct rbp_workers rbp_workers_of(const struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible,
				  enum rbp_request_kind kind);
