#include "engine/governor.h"

#include <math.h>

#include "base/util.h"

#define WINDOW_NS (500 * RBP_MS)
#define CREDIT_NS (5.0 * RBP_SECOND) /* of the allowance */
#define AIM 0.8 /* of the limit */

struct rbp_governor rbp_governor_new(double limit, struct rbp_usage usage)
{
	return (struct rbp_governor){ limit, 1, limit * CREDIT_NS, usage };
}

bool rbp_governor_update(struct rbp_governor *governor, struct rbp_usage usage)
{
	uint64_t elapsed = usage.now_ns - governor->last.now_ns;
	double before = governor->slowdown;

	if (elapsed < WINDOW_NS)
		return false;
	double allowed = governor->limit * (double)RBP_MAX(elapsed, usage.target_cpu_ns - governor->last.target_cpu_ns);
	double cost = (double)(usage.cost_ns - governor->last.cost_ns);

	governor->last = usage;
	governor->credit_ns = fmax(fmin(governor->credit_ns + allowed - cost, governor->limit * CREDIT_NS), 0);
	if (cost > allowed && governor->credit_ns <= 0)
		governor->slowdown = fmin(before * fmin(cost / (AIM * allowed), 16), RBP_MAX_SLOWDOWN);
	else if (cost < allowed / 2)
		governor->slowdown = fmax(before / 1.5, 1);
	return governor->slowdown != before;
}
