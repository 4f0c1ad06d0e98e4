#include "features/memory/probes/pacing.h"

#include <math.h>

#define PROGRAM_NS 1000 /* at each hit, short of a walk */
#define WINDOW_COST_NS (150 * RBP_US) /* to attach and remove */
#define WALK_COST_NS (15 * RBP_US) /* in the kernel and here */

/* Shares of the limit. A probe that stays needs no windows, and has their share too. */
#define TRAP_SHARE 0.3
#define WINDOW_SHARE 0.15
#define WALK_SHARE 0.3
/* Of that share. A server allocates in bursts, and windows that followed each would miss the quiet requests. */
#define CREDIT_NS (1.0 * RBP_SECOND)

#define SHORTEST_CYCLE_NS (20 * RBP_MS)
#define LONGEST_CYCLE_NS (2 * RBP_SECOND)
#define LONGEST_WALK_INTERVAL_NS (100 * RBP_MS)
#define MEMORY_NS (0.5 * RBP_SECOND)
#define PAGES_REMEMBERED 1000.0

struct rbp_pace rbp_pacing_update(struct rbp_pacing *pacing, double hits, uint64_t trap_ns, uint64_t now, double limit)
{
	double hit_ns = (double)trap_ns + PROGRAM_NS, most = (TRAP_SHARE + WINDOW_SHARE) * limit;
	double elapsed = (double)rbp_excess(now, pacing->last_ns), credit_ns = most * CREDIT_NS;
	double load = hits * hit_ns / fmax(elapsed, RBP_MS);
	struct rbp_pace pace = {
		.load = load,
		.cycle_ns = (uint64_t)fmin(fmax(WINDOW_COST_NS / (WINDOW_SHARE * limit), SHORTEST_CYCLE_NS),
					   LONGEST_CYCLE_NS),
		.walk_interval_ns = (uint64_t)fmin(WALK_COST_NS / (WALK_SHARE * limit), LONGEST_WALK_INTERVAL_NS),
		.most_hits = (uint64_t)((credit_ns + most * RBP_BURST_NS) / hit_ns) + 1,
	};

	/* It rises at once and falls slowly, so that bursts do not each begin with the probe in. */
	pacing->load = fmax(load, load + (pacing->load - load) * exp(-elapsed / MEMORY_NS));
	pacing->debt_ns = fmin(fmax(pacing->debt_ns + (load - most) * elapsed, 0), credit_ns);
	pacing->overdrawn = pacing->overdrawn ? pacing->debt_ns > 0 : pacing->debt_ns >= credit_ns;
	pacing->in_windows = pacing->overdrawn && pacing->load > most;
	pace.duty = pacing->in_windows ? TRAP_SHARE * limit / pacing->load : 1;
	pacing->last_ns = now;
	return pace;
}

double rbp_pacing_need(const struct rbp_pacing *pacing, double limit)
{
	return fmin(pacing->load / (TRAP_SHARE + WINDOW_SHARE), limit);
}

uint64_t rbp_refill_trap_ns(const struct rbp_allocator *allocator)
{
	return allocator->at_store ? RBP_STEPPED_TRAP_NS : RBP_JUMP_TRAP_NS;
}

uint64_t rbp_refill_hits(const struct rbp_alloc_totals *totals)
{
	uint64_t hits = 0;

	for (int i = 0; i < RBP_REFILL_SITES; i++)
		hits += totals->hits[i];
	return hits;
}

/* From the VM's counts, which do not depend on the luck of a window. */
static double refills_since(struct rbp_refill_pacing *refills, const struct rbp_alloc_totals *totals)
{
	double kept = fmin(PAGES_REMEMBERED / fmax(refills->pages, 1), 1), objects = 0;

	refills->pages = refills->pages * kept + (double)(totals->pages - refills->last.pages);
	refills->objects = refills->objects * kept + (double)(totals->page_objects - refills->last.page_objects);
	for (int i = 0; i < RBP_SLOT_SIZES; i++)
		objects += (double)rbp_excess(totals->counts[i], refills->last.counts[i]);
	if (!refills->pacing.in_windows)
		return (double)(rbp_refill_hits(totals) - rbp_refill_hits(&refills->last));
	return objects * refills->pages / fmax(refills->objects, 1);
}

struct rbp_pace rbp_refill_pacing_update(struct rbp_refill_pacing *refills, const struct rbp_allocator *allocator,
					 const struct rbp_alloc_totals *totals, uint64_t now, double limit)
{
	struct rbp_pace pace = rbp_pacing_update(&refills->pacing, refills_since(refills, totals),
						 rbp_refill_trap_ns(allocator), now, limit);

	for (size_t i = 1; i < RBP_REFILL_SITES; i++)
		pace.busiest_site = totals->hits[i] > totals->hits[pace.busiest_site] ? i : pace.busiest_site;
	refills->last = *totals;
	return pace;
}
