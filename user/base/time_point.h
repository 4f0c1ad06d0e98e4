/* Points in time, as --from and --to take them. */
#pragma once
#include "base/util.h"

struct rbp_time_point {
	enum {
		RBP_TIME_POINT_NONE,
		RBP_TIME_POINT_DURATION, /* "10m": the caller decides whether that is an offset, or so long ago */
		RBP_TIME_POINT_OFFSET, /* after the start of the recording */
		RBP_TIME_POINT_CLOCK, /* since the epoch */
	} kind;
	int64_t ns;
};

struct rbp_time_point_text {
	char text[40];
};

/* "10m", "+10m", "-10m", "10m ago", "now", "14:05", "2026-03-01 14:05:30.5", "2026-03-01T14:05:30Z". 0 or -EINVAL. */
int rbp_time_point_parse(const char *text, int64_t now_ns, struct rbp_time_point *moment);
/* "2026-03-01 14:05:30", in local time. */
struct rbp_time_point_text rbp_time_point_text(int64_t epoch_ns);
