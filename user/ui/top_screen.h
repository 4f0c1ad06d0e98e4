/* What `rbperf top` draws, and the keys that change only the picture. */
#pragma once
#include "analysis/top_calls.h"
#include "analysis/top_requests.h"
#include "analysis/top_rows.h"

/* Zero it to begin. */
struct rbp_top_screen {
	enum rbp_top_view view;
	size_t sorted_by[RBP_TOP_VIEWS]; /* an index in the view's columns */
	size_t first_row, page_rows;
	struct rbp_top_rows rows;
	rbp_top_latencies latencies;
	size_t most_latencies; /* so far. The tables below them do not move up when there are fewer */
	rbp_call_lines calls; /* only in their view */
	bool has_had_calls;
};

struct rbp_top_scene {
	const struct rbp_profile *profile; /* NULL before the first */
	uint32_t processes, frequency_hz, window_s;
	double cost_percent;
	bool paused, ended;
	const char *message; /* or NULL */
	char *(*command_of)(int pid); /* the caller frees it */
};

void rbp_top_screen_free(struct rbp_top_screen *screen);
/* Takes an enum rbp_key or a character, and ignores any that is not its own. */
void rbp_top_screen_key(struct rbp_top_screen *screen, int key);
void rbp_top_screen_draw(struct rbp_top_screen *screen, const struct rbp_top_scene *scene);
