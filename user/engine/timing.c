#include "engine/timing.h"

#define SHORTEST_STEP_NS RBP_MS
#define LONGEST_STEP_NS (8 * RBP_MS)
#define LOOKS_PER_TICK 8

struct rbp_timing rbp_timing_for(const struct rbp_engine_options *options)
{
	struct rbp_timing timing = { .look_step_ns = SHORTEST_STEP_NS, .unlikely_look_ns = 20 * RBP_MS };

	if (!options->discover)
		return timing;
	/* A VM that starts is followed only as closely as the sampling rate makes worthwhile. */
	uint64_t step_ns = RBP_SECOND / options->frequency_hz / LOOKS_PER_TICK;

	timing.look_step_ns = timing.first_look_ns = RBP_MIN(RBP_MAX(step_ns, SHORTEST_STEP_NS), LONGEST_STEP_NS);
	timing.unlikely_look_ns = timing.code_look_ns = 100 * RBP_MS;
	/* Many Rubies are short scripts, and a probe costs more the more processes share its file. */
	timing.probe_delay_ns = RBP_SECOND;
	return timing;
}
