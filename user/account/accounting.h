/* What the accounts of one recording share: the profile, the settings and the limits. */
#pragma once
#include "profile/profile.h"

/* A row with a time of its own takes some 300 bytes in the end. Past this many, samples are summed again. */
#define RBP_MAX_TIMELINE_ROWS 2000000
/* Every span makes rows of its own. Past this many of them and their contexts, samples keep only their endpoint. */
#define RBP_MAX_SPAN_ENTRIES 250000

/* Samples are scaled up by at most this factor: too few of them say little about the rest. */
#define RBP_MAX_SCALE_UP 4.0

struct rbp_accounting {
	struct rbp_profile *profile;
	struct rbp_profile
		*sheet; /* if not NULL, it takes the labels and samples; their stacks are still the profile's */
	struct rbp_accounting *unsaved; /* with checkpoints: the accounting of what came since the last */
	bool timeline;
	uint64_t timeline_rows, span_entries, spans_left_out;
	uint64_t gvl_threshold_ns; /* in a timeline, shorter waits are summed */
	uint64_t tick_ns; /* the usual time between two ticks, as of now */
	uint64_t long_offcpu_ns; /* the kernel reports the end of any off-CPU interval this long */
	int64_t wall_offset_ns; /* from the records' clock to the Unix epoch, as of now */
	uint64_t ticks, cpu_ns; /* so far: ticks seen, and the time that they stand for */
};

static inline struct rbp_profile *rbp_accounting_sheet(const struct rbp_accounting *accounting)
{
	return accounting->sheet ? accounting->sheet : accounting->profile;
}

enum rbp_value {
	RBP_VALUE_SAMPLES,
	RBP_VALUE_CPU,
	RBP_VALUE_WALL,
	RBP_VALUE_GVL_BLAME,
	RBP_VALUE_LOCK_BLAME,
	RBP_VALUE_GC_COUNT,
	RBP_VALUES,
};

/* A profile with the sample types above. */
struct rbp_profile *rbp_accounting_new_profile(void);
