/* What was recorded, what was lost, and what that cost. docs/profile.md describes each statistic. */
#pragma once
#include "profile/profile.h"

struct rbp_recording_figures {
	RBP_VEC(const char *) rubies; /* each version once; borrowed from the profile */
	int64_t processes, frequency_hz, lowest_frequency_hz;
	int64_t ticks, lost_records, truncated_stacks, unknown_frames, frames, unknown_endpoints, unknown_spans;
	int64_t self_cpu_ns, bpf_ns, max_rss_bytes, map_bytes;
};

/* For a profile that rbperf made. */
struct rbp_recording_figures rbp_recording_figures_of(const struct rbp_profile *profile);
void rbp_recording_figures_clear(struct rbp_recording_figures *figures);
