/* One statistic in memory, and the values that it can have. statistics.h reads and writes a profile's. */
#pragma once
#include "base/pool.h"
#include "profile/schema.h"

/* processes.h explains the instance. Fit to be a table's key. */
struct rbp_process_name {
	int64_t pid;
	char instance[24]; /* lower-case letters and digits; may be empty */
};

/* Takes the instance that the text starts with, and returns its length. One that is too long is not taken. */
size_t rbp_process_set_instance(struct rbp_process_name *name, const char *text);

/* Since the Unix epoch. One that starts at 0 has a length, but no time. */
struct rbp_interval {
	int64_t start_ns, end_ns;
};

/* Neither comes out negative, and the end does not overflow. */
static inline struct rbp_interval rbp_interval_of(int64_t start_ns, int64_t length_ns)
{
	start_ns = RBP_MAX(start_ns, 0);
	return (struct rbp_interval){ start_ns, start_ns + RBP_MIN(RBP_MAX(length_ns, 0), INT64_MAX - start_ns) };
}

/* How something was measured, from the method that promises least. A sum is only as good as its weakest part. */
enum rbp_measuring_method {
	RBP_METHOD_UNKNOWN, /* a later release's */
	RBP_METHOD_NONE,
	RBP_METHOD_LOWER_BOUND,
	RBP_METHOD_COUNTED,
	RBP_METHOD_TICKS,
	RBP_METHOD_SCHEDULER_AND_UPROBE,
	RBP_METHOD_SCHEDULER,
	RBP_METHOD_UPROBE,
	RBP_METHOD_USDT,
	RBP_METHOD_COUNTER,
	RBP_METHODS,
};

#define RBP_MAX_BUCKETS 64

struct rbp_bucket {
	char bound[24]; /* a name, such as "10us", padded with zeros */
	uint64_t count;
};

#define RBP_DIGEST_LABELS 5

/* label_digest.h explains it. All zeros: nothing is known. */
struct rbp_label_digest {
	uint64_t bits[RBP_DIGEST_LABELS];
};

/* parts.h explains it. */
struct rbp_part {
	uint64_t recording;
	uint64_t selection; /* RBP_WHOLE, or a hash of the filters that chose its samples */
	struct rbp_interval time;
	int64_t offset_ns; /* of that time from the host's monotonic clock, which is never set; 0 if not known */
	uint32_t form, reserved;
	struct rbp_label_digest labels; /* of a selection, from before its conversion */
};

/* How much the old objects of one class grew. A loss is negative. */
struct rbp_growth_amount {
	int64_t objects, bytes;
};

/* From the start of an agent's first period to the end of its last, and how much of that the periods cover. */
struct rbp_agent_time {
	struct rbp_interval time;
	int64_t covered_ns;
};

/*
 * The row's type says which fields hold the value:
 *
 *   NUMBER, ID       number
 *   SIGNED           signed_number
 *   TEXT             text
 *   METHOD           number is an enum rbp_measuring_method, and text is the name of an unknown one
 *   FILTER           text is the flags as shell words, and number is 1 if they include --from or --to
 *   HISTOGRAM        `count` buckets
 *   INTERVAL         *interval
 *   INTERVALS        `count` intervals
 *   PART             *part
 *   PART_PROCESSES   number is the recording, and there are `count` hashes of its processes
 *   CLASS_GROWTH     number is the class's rank, text is its name, and *growth
 *   COUNTED_IN       number is the scope, and *interval
 *   SCOPE_START      number is the scope, and *start_ns
 *   AGENT_TIME       number is the agent's scope, and *agent
 */
struct rbp_stat {
	enum rbp_stat_id id;
	/* The file's value is not of the row's type. `text` has it, and `number` has any digits that it starts with. */
	bool malformed;
	const struct rbp_stat_row *row; /* for an unknown key, one with the type and the rule that it seems to have */
	/* The row's, but the file's if it is unknown or malformed. NULL for prose, which is all `text`. */
	const char *key;
	struct rbp_process_name process; /* all zeros for a statistic of the whole recording */
	union {
		uint64_t number;
		int64_t signed_number;
	};
	const char *text; /* valid UTF-8; "" if there is none */
	size_t count;
	union {
		const void *items;
		const struct rbp_bucket *buckets;
		const struct rbp_interval *interval, *intervals;
		const struct rbp_part *part;
		const uint64_t *processes;
		const struct rbp_growth_amount *growth;
		const int64_t *start_ns;
		const struct rbp_agent_time *agent;
	};
	/* What it was read from, so that it is written back the same. NULL if it is new, or its value has changed. */
	const char *comment;
};

/* The number, for arithmetic with signed values. */
static inline int64_t rbp_stat_capped(const struct rbp_stat *stat)
{
	return (int64_t)RBP_MIN(stat->number, (uint64_t)INT64_MAX);
}

/* Fills in the row, the key and the text of one that has only its id, its process if any, and its value. */
struct rbp_stat rbp_stat_completed(const struct rbp_stat *stat);

/* In the order in which they are written. A key may repeat. A zeroed one is empty. */
struct rbp_stats {
	RBP_VEC(struct rbp_stat) list;
	struct rbp_pool storage; /* of all that they point to. Equal texts, and equal items, have one address */
};

/* Appends a completed copy of it, and of all that it points to. */
void rbp_stats_push(struct rbp_stats *stats, const struct rbp_stat *stat);
/* Such a copy, which is not yet in the list. */
struct rbp_stat rbp_stats_intern(struct rbp_stats *stats, const struct rbp_stat *stat);
void rbp_stats_clear(struct rbp_stats *stats);
