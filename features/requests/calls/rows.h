/* The counts and times of one process's calls. They grow with its sites and endpoints, and not with its calls. */
#pragma once
#include "features/requests/calls/state.h"

/* Whose calls they are: a request's, or else a thread's. */
struct rbp_call_owner {
	struct rbp_request_names names;
	uint32_t thread_name;
};

void rbp_call_rows_init(struct rbp_calls *calls);
/* Adds what has not been counted of them. */
void rbp_call_rows_add(struct rbp_calls *calls, struct like_calls *like, struct rbp_call_owner owner);
/* Adds these to a profile, and empties them: those of the period, or those since the last checkpoint. */
void rbp_call_rows_flush(struct rbp_calls *calls);
void rbp_call_rows_checkpoint(struct rbp_calls *calls);
void rbp_call_rows_clear(struct rbp_calls *calls);

void rbp_amount_add(struct amount *to, const struct amount *amount);
int64_t rbp_amount_ns(const struct amount *amount);
