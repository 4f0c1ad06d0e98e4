/*
 * How much of the time an allocation probe may be in a process, and how often it may walk a stack.
 *
 * Each hit costs the process a trap, whether it is sampled or not. While the traps fit in the probe's share of the cost
 * limit, it stays in. What they take beyond that is a debt. Once the debt reaches a second's allowance, the probe is in
 * only for short windows, and their samples stand for the time between them too. It stays in again when the load falls.
 */
#pragma once
#include "features/memory/probes/pacer.h"

/* What a hit costs the process, which no program can time: at a jump or call, which the kernel emulates, and else. */
#define RBP_JUMP_TRAP_NS 2500
#define RBP_STEPPED_TRAP_NS 8000

/* Zeroed, it has seen nothing yet. */
struct rbp_pacing {
	uint64_t last_ns;
	double load; /* what the probe would add to the process's time, were it always there */
	double debt_ns; /* what it would have cost lately, beyond its share */
	bool overdrawn, in_windows;
};

/* `hits` are those that it would have had since the last update. `limit` is the cost allowed: 0.02 for 2%. */
struct rbp_pace rbp_pacing_update(struct rbp_pacing *pacing, double hits, uint64_t trap_ns, uint64_t now, double limit);
/* How much of this limit the probe needs. */
double rbp_pacing_need(const struct rbp_pacing *pacing, double limit);

/* Zeroed but for `last`, it has seen nothing yet. */
struct rbp_refill_pacing {
	struct rbp_pacing pacing;
	struct rbp_alloc_totals last;
	double pages, objects; /* recent ones, whose ratio outlasts a quiet spell */
};

uint64_t rbp_refill_trap_ns(const struct rbp_allocator *allocator);
uint64_t rbp_refill_hits(const struct rbp_alloc_totals *totals);
struct rbp_pace rbp_refill_pacing_update(struct rbp_refill_pacing *refills, const struct rbp_allocator *allocator,
					 const struct rbp_alloc_totals *totals, uint64_t now, double limit);
