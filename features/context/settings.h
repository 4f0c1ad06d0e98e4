/* What the user can ask of the context feature. */
#pragma once
#include "settings/setting.h"

struct rbp_context_settings {
	bool endpoints, trace_context;
	const char **endpoint_frames; /* the engine borrows them */
	size_t endpoint_frame_count;
};

extern const struct rbp_settings rbp_context_settings_table;
