#include "engine/governor.h"

#include <math.h>

#include "base/util.h"

#define WINDOW_NS (500 * RBP_MS)
#define CREDIT_NS (5.0 * RBP_SECOND) /* of the allowance */
#define AIM 0.8 /* of the limit */
#define ROOM 0.7 /* of the limit. Below it the rates rise again */
#define MOST_STEP_UP 4.0 /* a burst, such as the naming of new code, says little of what follows */
#define MOST_STEP_DOWN 1.5
/* Of the limit. To slow ticks or waits that take less would spoil the profile and save little. */
#define KEPT_SHARE 0.15
#define DEAD_BAND 1.5

struct rbp_governor rbp_governor_new(double limit, struct rbp_usage usage)
{
	return (struct rbp_governor){ .limit = limit,
				      .slowdown = 1,
				      .tick_slowdown = 1,
				      .wait_slowdown = 1,
				      .credit_ns = limit * CREDIT_NS,
				      .last = usage };
}

/* For one kind of record, which had `current` and took this share of the allowance. */
static double own_slowdown(const struct rbp_governor *governor, double current, double share)
{
	double change = fmax(share / KEPT_SHARE, 0.5);

	if (change < DEAD_BAND && change > 1 / DEAD_BAND)
		change = 1;
	return fmax(fmin(current * change, governor->slowdown), 1);
}

bool rbp_governor_update(struct rbp_governor *governor, struct rbp_usage usage)
{
	const struct rbp_governor before = *governor;
	const struct rbp_usage *last = &before.last;
	uint64_t elapsed = usage.now_ns - last->now_ns;

	if (elapsed < WINDOW_NS)
		return false;
	double allowed = governor->limit * (double)RBP_MAX(elapsed, usage.target_cpu_ns - last->target_cpu_ns);
	double cost = (double)(usage.cost_ns - last->cost_ns);
	double record_share = (double)(usage.records_ns - last->records_ns) /
			      (double)RBP_MAX(usage.records - last->records, 1) / allowed;

	governor->credit_ns = fmax(fmin(governor->credit_ns + allowed - cost, governor->limit * CREDIT_NS), 0);
	if (cost > allowed && governor->credit_ns <= 0)
		governor->slowdown =
			fmin(before.slowdown * fmin(cost / (AIM * allowed), MOST_STEP_UP), RBP_MAX_SLOWDOWN);
	else if (cost < ROOM * allowed)
		governor->slowdown = fmax(before.slowdown * fmax(cost / (AIM * allowed), 1 / MOST_STEP_DOWN), 1);
	governor->tick_slowdown =
		own_slowdown(governor, before.tick_slowdown, record_share * (double)(usage.ticks - last->ticks));
	governor->wait_slowdown =
		own_slowdown(governor, before.wait_slowdown, record_share * (double)(usage.waits - last->waits));
	governor->last = usage;
	return governor->slowdown != before.slowdown || governor->tick_slowdown != before.tick_slowdown ||
	       governor->wait_slowdown != before.wait_slowdown;
}
