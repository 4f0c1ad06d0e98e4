#include "capture/schedule.h"

#include <stdlib.h>

#include "base/util.h"

/* How far a clock's rate is off. The least keeps it moving against work at the very rate that was asked for. */
#define LEAST_OFFSET 0.02
#define MOST_OFFSET 0.08
/* A restart loses half a tick on average. */
#define TICKS_PER_RESTART 40
#define LEAST_RESTART_NS (250 * RBP_MS)
#define CLOCKS_PER_RESTART 4
#define VARIATION 0.25

struct rbp_schedule rbp_schedule_new(uint64_t seed, uint64_t tick_ns)
{
	seed *= 0x9e3779b97f4a7c15ULL;
	return (struct rbp_schedule){ .seed = { seed >> 16, seed >> 32, seed >> 48 }, .tick_ns = tick_ns };
}

uint64_t rbp_schedule_period(struct rbp_schedule *schedule, uint64_t last_period_ns)
{
	double offset = LEAST_OFFSET + (MOST_OFFSET - LEAST_OFFSET) * erand48(schedule->seed);
	bool fast = last_period_ns ? last_period_ns > schedule->tick_ns : erand48(schedule->seed) < 0.5;

	return (uint64_t)((double)schedule->tick_ns / (fast ? 1 + offset : 1 - offset));
}

int rbp_schedule_restarts(struct rbp_schedule *schedule, uint64_t now)
{
	bool has_begun = schedule->restart_ns;

	if (now < schedule->restart_ns)
		return 0;
	schedule->restart_ns =
		now + rbp_schedule_vary(schedule, RBP_MAX(TICKS_PER_RESTART * schedule->tick_ns, LEAST_RESTART_NS));
	return has_begun ? CLOCKS_PER_RESTART : 0;
}

uint64_t rbp_schedule_vary(struct rbp_schedule *schedule, uint64_t mean_ns)
{
	return (uint64_t)((double)mean_ns * (1 + VARIATION * (2 * erand48(schedule->seed) - 1)));
}
