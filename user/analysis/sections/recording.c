#include "analysis/sections/recording.h"

#include <string.h>

#include "profile/comments.h"

static int64_t statistic(const struct rbp_profile *profile, const char *key)
{
	return (int64_t)rbp_profile_statistic(profile, key);
}

struct rbp_recording_figures rbp_recording_figures_of(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool versions = { 0 };
	struct rbp_recording_figures figures = {
		.processes = statistic(profile, "processes"),
		.frequency_hz = statistic(profile, "frequency_hz"),
		.lowest_frequency_hz = statistic(profile, "lowest_frequency_hz"),
		.ticks = statistic(profile, "ticks"),
		.lost_records = statistic(profile, "lost_records"),
		.truncated_stacks = statistic(profile, "truncated_stacks"),
		.unknown_frames = statistic(profile, "unknown_frames"),
		.frames = statistic(profile, "frames"),
		.unknown_endpoints = statistic(profile, "unknown_endpoints"),
		.unknown_spans = statistic(profile, "unknown_spans"),
		.self_cpu_ns = statistic(profile, "self_cpu_ns"),
		.bpf_ns = statistic(profile, "bpf_ns"),
		.max_rss_bytes = statistic(profile, "max_rss_bytes"),
		.map_bytes = statistic(profile, "map_bytes"),
	};

	RBP_VEC_EACH(comment, &profile->comments) {
		const char *version = rbp_comment_of_process(rbp_profile_text(profile, *comment), "ruby");

		if (version && rbp_pool_add(&versions, version, strlen(version)) == figures.rubies.count)
			RBP_VEC_PUSH(&figures.rubies, version);
	}
	return figures;
}

void rbp_recording_figures_clear(struct rbp_recording_figures *figures)
{
	RBP_VEC_FREE(&figures->rubies);
}
