/*
 * Holds rbperf's cost to a share of the time: of one core, or of the targets' CPU time where that is more.
 *
 * Twice a second it compares the cost with that allowance. What was left unused is kept as a small credit, so that a
 * burst changes nothing. Once the credit is spent, every sampling interval is lengthened in proportion to the excess;
 * when there is room again, they shorten step by step. Ticks and waits are spared while they are not the cause.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define RBP_MAX_SLOWDOWN 1000.0

/* Running totals. */
struct rbp_usage {
	uint64_t now_ns, cost_ns, target_cpu_ns;
	uint64_t records_ns, records; /* the part of the cost that went on records, and their number */
	uint64_t ticks, waits; /* how many of them were stacks of each kind */
};

struct rbp_governor {
	double limit; /* 0.02 for 2% */
	double slowdown; /* every interval is this many times what was asked for, */
	double tick_slowdown, wait_slowdown; /* but that of ticks or of waits is less if they are not the cause */
	double credit_ns; /* lets a burst pass, such as the first naming of an application's methods */
	struct rbp_usage last;
};

struct rbp_governor rbp_governor_new(double limit, struct rbp_usage usage);
/* Returns whether any slowdown changed. */
bool rbp_governor_update(struct rbp_governor *governor, struct rbp_usage usage);
