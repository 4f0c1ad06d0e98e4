/* What the user can ask of the context feature. */
#pragma once
#include "base/util.h"

struct rbp_context_settings {
	bool endpoints, trace_context;
	const char *const *endpoint_frames; /* borrowed */
	size_t endpoint_frame_count;
};
