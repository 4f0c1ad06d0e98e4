/* The counts and times of one process's requests. They grow with its endpoints, and not with its requests. */
#pragma once
#include "features/requests/roots.h"
#include "profile/requests.h"

/* A request that has ended. */
struct rbp_finished {
	struct rbp_request_names names;
	enum rbp_request_kind kind;
	enum rbp_count_quality quality;
	uint32_t weight; /* it stands for this many */
	int64_t duration_ns, state_ns[RBP_STATES];
	int64_t queue_ns; /* negative if it is not known */
};

struct rbp_tallies {
	struct rbp_table buckets, times;
};

/* Where they go. */
struct rbp_sink {
	struct rbp_profile *to, *names; /* as for rbp_kept_write() */
	const struct rbp_table *roots;
	int pid;
	uint32_t family;
	bool misses_jobs; /* at some time, so that no job's count is exact */
};

struct rbp_tallies rbp_tallies_new(void);
void rbp_tallies_add(struct rbp_tallies *tallies, const struct rbp_finished *request);
/* Adds them to a profile, and empties them. */
void rbp_tallies_write(struct rbp_tallies *tallies, const struct rbp_sink *sink);
void rbp_tallies_clear(struct rbp_tallies *tallies);
