#include "analysis/sections/recording.h"

#include <string.h>

#include "profile/statistics.h"

static int64_t statistic(const struct rbp_profile *profile, enum rbp_stat_id id)
{
	return (int64_t)rbp_stat_number(profile, id);
}

struct rbp_recording_figures rbp_recording_figures_of(const struct rbp_profile *profile)
{
	RBP_CLEANUP(rbp_pool_clear) struct rbp_pool versions = { 0 };
	struct rbp_recording_figures figures = {
		.processes = statistic(profile, RBP_STAT_PROCESSES),
		.frequency_hz = statistic(profile, RBP_STAT_FREQUENCY_HZ),
		.lowest_frequency_hz = statistic(profile, RBP_STAT_LOWEST_FREQUENCY_HZ),
		.ticks = statistic(profile, RBP_STAT_TICKS),
		.lost_records = statistic(profile, RBP_STAT_LOST_RECORDS),
		.truncated_stacks = statistic(profile, RBP_STAT_TRUNCATED_STACKS),
		.unknown_frames = statistic(profile, RBP_STAT_UNKNOWN_FRAMES),
		.frames = statistic(profile, RBP_STAT_FRAMES),
		.unknown_endpoints = statistic(profile, RBP_STAT_UNKNOWN_ENDPOINTS),
		.unknown_spans = statistic(profile, RBP_STAT_UNKNOWN_SPANS),
		.self_cpu_ns = statistic(profile, RBP_STAT_SELF_CPU_NS),
		.bpf_ns = statistic(profile, RBP_STAT_BPF_NS),
		.max_rss_bytes = statistic(profile, RBP_STAT_MAX_RSS_BYTES),
		.map_bytes = statistic(profile, RBP_STAT_MAP_BYTES),
	};

	RBP_STAT_EACH(ruby, profile, RBP_STAT_PROCESS_RUBY) {
		bool is_new = rbp_pool_add(&versions, ruby->text, strlen(ruby->text)) == figures.rubies.count;

		if (is_new)
			RBP_VEC_PUSH(&figures.rubies, ruby->text);
	}
	return figures;
}

void rbp_recording_figures_clear(struct rbp_recording_figures *figures)
{
	RBP_VEC_FREE(&figures->rubies);
}
