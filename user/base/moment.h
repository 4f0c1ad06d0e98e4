/* Points in time, as --from and --to take them. */
#pragma once
#include "base/util.h"

struct rbp_moment {
	enum {
		RBP_MOMENT_NONE,
		RBP_MOMENT_DURATION, /* "10m": the caller decides whether that is an offset, or so long ago */
		RBP_MOMENT_OFFSET, /* after the start of the recording */
		RBP_MOMENT_CLOCK, /* since the epoch */
	} kind;
	int64_t ns;
};

struct rbp_moment_text {
	char text[40];
};

/* "10m", "+10m", "-10m", "10m ago", "now", "14:05", "2026-03-01 14:05:30.5", "2026-03-01T14:05:30Z". 0 or -EINVAL. */
int rbp_moment_parse(const char *text, int64_t now_ns, struct rbp_moment *moment);
/* "2026-03-01 14:05:30", in local time. */
struct rbp_moment_text rbp_moment_text(int64_t epoch_ns);
