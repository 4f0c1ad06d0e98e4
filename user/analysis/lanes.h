/* A profile's samples by thread and in order of time, for the views that draw them so. */
#pragma once
#include "analysis/labels.h"
#include "profile/names.h"

/* Where a sample lies, in nanoseconds from the start of the lanes. */
struct rbp_lane_segment {
	uint32_t sample;
	int64_t start_ns, end_ns;
};

struct rbp_lane {
	struct rbp_lane_key {
		int64_t pid, thread_id; /* 0: none */
		uint32_t name; /* tells apart threads that have no id */
		uint32_t instance; /* tells apart processes with one PID */
	} key;
	uint32_t name; /* its last; 0 if it has none */
	/* By their ends. They do not overlap, but a tick or a GVL wait may contain the segments that interrupt it. */
	RBP_VEC(struct rbp_lane_segment) segments;
};

/* A blame sample, under the thread that waited. */
struct rbp_charge {
	int64_t pid, holder_id, end_ns, ns;
	uint32_t instance, type, victim, sample;
};

struct rbp_lanes {
	const struct rbp_profile *profile;
	struct rbp_label_keys keys;
	struct rbp_table threads; /* of struct rbp_lane */
	RBP_VEC(struct rbp_charge) charges;
	bool timed; /* if not, the samples have no timestamps and lie end to end */
	int64_t start_ns; /* when the lanes start, since the Unix epoch */
	uint32_t negative_samples; /* left out: no view of time can show them */
};

/* Of the samples that have a value of this type. Borrows the profile. */
struct rbp_lanes rbp_lanes_build(const struct rbp_profile *profile, uint32_t type);
void rbp_lanes_clear(struct rbp_lanes *lanes);
void rbp_lanes_warn_of_negatives(const struct rbp_lanes *lanes);

/* Who held what the segment waited for: a run of lanes->charges, empty unless it is a wait for the GVL or a lock. */
const struct rbp_charge *rbp_lanes_holders(const struct rbp_lanes *lanes, const struct rbp_lane_segment *wait,
					   size_t *count);

static inline const char *rbp_lanes_thread_name(const struct rbp_lanes *lanes, const struct rbp_lane *lane)
{
	return lane->name ? rbp_profile_text(lanes->profile, lane->name) : "(No thread name)";
}

/* Never empty: viewers need a frame for a sample that has no stack, and function 0 is that frame. */
static inline const char *rbp_lanes_frame_name(const struct rbp_profile *profile, uint32_t function)
{
	uint32_t name = rbp_profile_function_at(profile, function)->name;

	return name ? rbp_profile_text(profile, name) : RBP_FRAME_UNKNOWN;
}
