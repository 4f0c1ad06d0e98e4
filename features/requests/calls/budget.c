#include "features/requests/calls/budget.h"

#include <math.h>

#include "features/requests/calls/sqlite.h"

/* What each costs in all, about. */
#define CALL_NS 2500
#define WALK_NS 20000

#define SHARE 0.5
#define BURST_NS (20.0 * RBP_SECOND) /* of that allowance */
#define REVIEW_NS RBP_SECOND
#define MOST_SCALE 256

void rbp_budget_note_call(struct rbp_calls *calls, const struct rbp_call_record *record)
{
	calls->budget.cost_ns += CALL_NS;
	if (record->flags & RBP_CALL_IN_PROCESS)
		calls->budget.probe_ns += (uint64_t)RBP_TRAP_NS * record->weight;
}

void rbp_budget_note_walk(struct rbp_calls *calls)
{
	calls->budget.cost_ns += WALK_NS;
}

/* Returns whether more than a burst is owed. */
static bool is_overdrawn(double *debt_ns, uint64_t cost_ns, double allowed_ns, double burst_ns)
{
	*debt_ns = fmin(fmax(*debt_ns + (double)cost_ns - allowed_ns, 0), burst_ns);
	return *debt_ns >= burst_ns;
}

/* Only some calls are counted at a time, so one review's cost says little: the scale falls once the debt is paid. */
static uint32_t next_scale(uint32_t scale, double excess, bool is_overdrawn, double debt_ns)
{
	if (!is_overdrawn)
		return debt_ns > 0 || excess > 0.5 ? scale : RBP_MAX(scale / 2, 1);
	do
		scale *= 2;
	while ((excess /= 2) > 1 && scale < MOST_SCALE);
	return RBP_MIN(scale, MOST_SCALE);
}

void rbp_budget_review(struct rbp_calls *calls, uint64_t now)
{
	if (now < calls->budget.since_ns + REVIEW_NS)
		return;
	double percent = rbp_engine_options(calls->engine)->overhead_percent, share = SHARE * percent / 100;
	double allowed_ns = share * (double)(now - calls->budget.since_ns), burst_ns = share * BURST_NS;
	bool is_over = is_overdrawn(&calls->budget.debt_ns, calls->budget.cost_ns, allowed_ns, burst_ns);
	uint32_t before = RBP_MAX(vm_of(calls)->scale, 1);
	uint32_t scale = next_scale(before, (double)calls->budget.cost_ns / allowed_ns, is_over, calls->budget.debt_ns);

	/* Each hit of the probe is a trap, whether it is counted or not. */
	if (is_overdrawn(&calls->budget.probe_debt_ns, calls->budget.probe_ns, allowed_ns, burst_ns))
		rbp_sqlite_pause(calls, now);
	calls->sqlite.was_paused |= now < calls->sqlite.paused_until_ns;
	calls->budget.since_ns = now;
	calls->budget.cost_ns = calls->budget.probe_ns = 0;
	if (scale == before)
		return;
	/* So that the next doubling takes more than one dear review. */
	calls->budget.debt_ns /= 2;
	vm_of(calls)->scale = scale;
	calls->target->ruby->vm.generation++;
	if (scale > 1 && rbp_is_first_time(&calls->all->warned.thinned))
		rbp_warn("raise --overhead to count them all",
			 "PID %d makes too many calls for the overhead limit of %g%%: their counts are now estimates",
			 calls->target->pid, percent);
}
