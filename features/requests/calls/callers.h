/* Each thread's latest call, and the calls of its request, until they can go into the rows. */
#pragma once
#include "features/requests/abi/records.h"
#include "features/requests/roots.h"
#include "profile/kept.h"

struct amount;
struct caller;
struct rbp_calls;
struct site;

void rbp_caller_take_call(struct rbp_calls *calls, const struct rbp_call_record *record);
void rbp_caller_take_time(struct rbp_calls *calls, const struct rbp_call_time_record *record);
/* Time that a sample found in SQLite. `site` is that of its stack. */
void rbp_caller_take_sqlite(struct rbp_calls *calls, struct caller *caller, const struct site *site,
			    uint64_t request_ns, const struct amount *amount);
/* Adds one if need be. */
struct caller *rbp_caller_of(struct rbp_calls *calls, uint32_t tid);

/* These three are for the thread's request that began at this time. The first comes just before the last. */
void rbp_caller_keep(struct rbp_calls *calls, uint32_t tid, uint64_t start_ns, struct rbp_kept_request *kept);
void rbp_caller_count(struct rbp_calls *calls, uint32_t tid, uint64_t start_ns, struct rbp_request_names names);
void rbp_caller_end(struct rbp_calls *calls, uint32_t tid, uint64_t start_ns, struct rbp_request_names names);

/* Counts the calls so far outside requests. With `is_last`, also those of requests that have no name. */
void rbp_callers_flush(struct rbp_calls *calls, bool is_last);
void rbp_callers_renew(struct rbp_calls *calls, struct rbp_copier *copier);
void rbp_callers_clear(struct rbp_calls *calls);
