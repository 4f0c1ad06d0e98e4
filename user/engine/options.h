/* What a recording is asked to do. */
#pragma once
#include "all_features/settings.h"
#include "engine/watcher.h"
#include "settings/setting.h"

#define RBP_DEFAULT_FREQUENCY_HZ 99

struct rbp_engine_options {
	uint32_t frequency_hz, max_frames;
	uint32_t buffer_bytes; /* at most 1 GiB, and rounded up to a power of two; 0 leaves it to the engine */
	double overhead_percent;
	uint64_t gvl_threshold_ns;
	bool children, probes, timeline;
#define RBP_SETTINGS_MEMBER(name) struct rbp_##name##_settings name;
	RBP_FEATURES_WITH_SETTINGS(RBP_SETTINGS_MEMBER)
#undef RBP_SETTINGS_MEMBER
	bool checkpoints; /* rbp_engine_checkpoint() will be called, and rbp_engine_cut() never */
	bool launching; /* the processes are a command that rbperf runs */
	bool discover; /* follow every Ruby of this PID namespace, running or yet to start */
	struct rbp_watcher watcher;
};

/* The settings in the struct above, with those of every feature. */
extern const struct rbp_settings rbp_engine_settings;
/* The same in two parts, for a help that has other flags between them: the frequency, and all the rest. */
extern const struct rbp_settings rbp_engine_rate_settings, rbp_engine_detail_settings;
/* Only the rows that are tagged RBP_IN_TOP. */
extern const struct rbp_settings rbp_engine_top_settings;

/* It owns no memory. */
struct rbp_engine_options rbp_engine_default_options(void);
