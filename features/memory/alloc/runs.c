#include "features/memory/alloc/runs.h"

#include <string.h>

#include "features/memory/probes/maps.h"

#define SHORT_RUN 128
#define LONG_RUN 768
#define TRAP_NS (6 * RBP_US)
#define OBJECT_COST_NS (TRAP_NS + 8 * RBP_US)
#define RUN_SHARE 0.1 /* of the overhead limit */
#define CREDIT_NS (4 * RBP_SECOND) /* of that share */
/* Samples that all fall on one site fit a loop of just that, whatever else has begun to run between them. */
#define TRUSTED_NS RBP_SECOND
#define FITTED_SAMPLES 32

static bool is_explained(const struct rbp_runs *runs, uint32_t counter, const struct rbp_weighed *samples, size_t count,
			 uint64_t now)
{
	const struct rbp_known_loop *known = runs->loops[counter];

	return known->seen_ns && now - known->seen_ns < TRUSTED_NS &&
	       rbp_loop_fits(&known->loop, samples + rbp_excess(count, FITTED_SAMPLES), RBP_MIN(count, FITTED_SAMPLES));
}

void rbp_runs_consider(struct rbp_runs *runs, struct rbp_runner *runner, struct rbp_engine *engine,
		       const struct rbp_target *target, struct rbp_allocator *allocator, uint32_t counter, int tid,
		       const struct rbp_weighed *samples, size_t count)
{
	uint64_t now = rbp_engine_now(engine);

	/* On arm64 a watchpoint traps before the write, and older kernels do not step over it for a BPF program. */
	if (RBP_ARM64 || !allocator->caches || !rbp_watchpoint_is_idle(&runner->watchpoint))
		return;
	rbp_runs_finish(runs);
	if (runner->paid_ns > now + CREDIT_NS || is_explained(runs, counter, samples, count, now) ||
	    !rbp_loops_in_step(samples, count))
		return;
	runs->started_ns = now;
	runs->counter = allocator->run_counter = counter;
	runs->length = runs->needs_longer ? LONG_RUN : SHORT_RUN;
	runner->paid_ns =
		RBP_MAX(runner->paid_ns, now) + (uint64_t)((double)(runs->length * OBJECT_COST_NS) * 100 /
							   (RUN_SHARE * rbp_engine_options(engine)->overhead_percent));
	rbp_engine_add_cost(engine, runs->length * TRAP_NS);
	rbp_capture_alloc_set(rbp_engine_capture(engine), target->id, allocator);
	rbp_watchpoint_start(&runner->watchpoint, rbp_capture_run_program(rbp_engine_capture(engine)), tid,
			     allocator->counter_batch
				     ? rbp_uncounted_at(allocator, counter)
				     : allocator->counters + (uint64_t)counter * allocator->counter_stride,
			     (int)runs->length);
}

void rbp_runs_add(struct rbp_runs *runs, uint64_t time_ns, uint64_t number, struct rbp_run_object object)
{
	if (!runs->started_ns || time_ns < runs->started_ns)
		return;
	if (!runs->objects.count)
		runs->first_number = number;
	uint64_t index = number - runs->first_number;

	/* Another thread has had its turn. */
	if (index >= runs->length)
		return;
	while (runs->objects.count <= index)
		RBP_VEC_PUSH(&runs->objects, { 0 });
	runs->objects.items[index] = object;
}

static void forget(struct rbp_known_loop *known)
{
	RBP_VEC_FREE(&known->loop.sites);
	RBP_VEC_FREE(&known->objects);
	known->seen_ns = 0;
}

static void remember(struct rbp_runs *runs, struct rbp_loop loop)
{
	struct rbp_known_loop *known = runs->loops[runs->counter];

	forget(&known[RBP_KNOWN_LOOPS - 1]);
	memmove(known + 1, known, (RBP_KNOWN_LOOPS - 1) * sizeof(*known));
	*known = (struct rbp_known_loop){ .loop = loop, .seen_ns = runs->started_ns };
	for (size_t first = 0; first < loop.sites.count; first++) {
		size_t whole = first;

		while (!runs->objects.items[whole].key.group)
			whole += loop.sites.count;
		RBP_VEC_PUSH(&known->objects, runs->objects.items[whole]);
	}
}

void rbp_runs_finish(struct rbp_runs *runs)
{
	if (!runs->started_ns)
		return;
	RBP_CLEANUP(rbp_free) struct rbp_site *sites = rbp_alloc(runs->objects.count + 1, sizeof(*sites));
	struct rbp_loop loop = { .number = runs->first_number };

	for (size_t i = 0; i < runs->objects.count; i++)
		sites[i] = (struct rbp_site){ runs->objects.items[i].key.stack, runs->objects.items[i].key.group };
	bool found = rbp_loop_find(sites, runs->objects.count, &loop);

	rbp_debug("a run of %zu objects shows a loop of %zu", runs->objects.count, loop.sites.count);
	runs->needs_longer = found ? 2 * loop.sites.count > SHORT_RUN : runs->length == SHORT_RUN;
	if (found)
		remember(runs, loop);
	RBP_VEC_FREE(&runs->objects);
	runs->started_ns = 0;
}

void rbp_runs_clear(struct rbp_runs *runs)
{
	for (int counter = 0; counter < RBP_SLOT_SIZES; counter++)
		for (int i = 0; i < RBP_KNOWN_LOOPS; i++)
			forget(&runs->loops[counter][i]);
	RBP_VEC_FREE(&runs->objects);
	runs->started_ns = 0;
}
