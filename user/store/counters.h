/*
 * What became of one output's periods. It is a file of fixed size, rewritten in place, so that it stays true through a
 * kill and on a full disk. Its first line gives the format version of the whole spool.
 */
#pragma once
#include "base/log.h"

/* Its name in a spool, as released. */
#define RBP_COUNTERS_FILE "ledger"

/* How a period leaves the spool. */
enum rbp_fate {
	RBP_DELIVERED,
	RBP_DROPPED_REJECTED,
	RBP_DROPPED_OVERFLOW,
	RBP_DROPPED_EXPIRED,
	RBP_DROPPED_DAMAGED,
	RBP_DROPPED_LOST,
	RBP_FATES
};

extern const char *const rbp_fate_names[RBP_FATES];

/* How far the oldest periods have been sent, so that a restart does not send their first requests again. */
struct rbp_progress {
	uint64_t periods, requests_done, requests_rejected;
	uint64_t checksum; /* of the requests done */
};

struct rbp_spool_counters {
	uint64_t accepted, fates[RBP_FATES];
	struct rbp_progress progress;
	uint64_t counted_up_to; /* every period up to this number has its fate, even if its file is still there */
};

/* Whether that file has the counters of a spool, and is not something else of that name. */
bool rbp_spool_counters_exist(const char *path);
/* An empty or damaged file reads as zeros. Fails for another version's. */
int rbp_spool_counters_read(int fd, const char *directory, struct rbp_spool_counters *counters, struct rbp_error *err);
bool rbp_spool_counters_write(int fd, const struct rbp_spool_counters *counters);
