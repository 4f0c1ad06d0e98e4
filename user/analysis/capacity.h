/* Whether a server has workers enough for its load, and what would help if not. docs/report.md has the rules. */
#pragma once
#include "analysis/load.h"
#include "analysis/tally.h"
#include "analysis/workers.h"
#include "profile/kept.h"

/* What keeps a server from doing more at once. */
enum rbp_limit {
	RBP_NO_LIMIT,
	RBP_LIMIT_WORKERS,
	RBP_LIMIT_GVL,
	RBP_LIMIT_CORES,
	RBP_LIMIT_LOCK,
	RBP_LIMITS,
};

struct rbp_capacity {
	struct rbp_workers workers;
	struct rbp_load load;
	double percent_in_use_under_load; /* which may be only a part of the recording */
	int64_t shortage_ns; /* the time that requests waited for a free worker, if that is much; else 0 */
	int64_t pool_ns; /* the time that they waited for connection pools */
	enum rbp_limit limit;
	int64_t wanted_threads, wanted_processes; /* that would do, in all; 0 if that is not known, or none would */
	char *advice; /* one printable sentence, with no capital or full stop */
};

/* One for requests and one for jobs, if the profile has workers for them. */
typedef RBP_VEC(struct rbp_capacity) rbp_capacities;

rbp_capacities rbp_capacities_of(const struct rbp_breakdown *breakdown, const struct rbp_responsible *responsible,
				 const rbp_requests *requests, const rbp_kept_requests *kept,
				 const struct rbp_tally *pool_waits);
void rbp_capacities_free(rbp_capacities *capacities);

double rbp_percent_in_use(const struct rbp_workers *workers);
/* "thread", or "worker" where each has a process to itself. */
const char *rbp_worker_noun(const struct rbp_workers *workers);
/* "Puma's 10 threads in 2 processes were 64% in use". The caller frees it. */
char *rbp_workers_use_text(const struct rbp_workers *workers);
