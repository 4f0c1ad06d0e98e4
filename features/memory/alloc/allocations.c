#include "features/memory/alloc/allocations.h"

#include <string.h>
#include <time.h>

#include "features/memory/alloc/steering.h"
#include "features/memory/vm/refills.h"

struct rbp_allocations *rbp_allocations_new(struct rbp_engine *engine)
{
	struct rbp_allocations *shared = rbp_alloc(1, sizeof(*shared));

	shared->engine = engine;
	shared->accounting = shared->unsaved = rbp_allocation_accounting_new(rbp_engine_accounting(engine));
	shared->unsaved.accounting = rbp_engine_unsaved(engine);
	shared->pacer = rbp_pacer_new(rbp_engine_capture(engine));
	shared->files = rbp_buffer_files_new();
	return shared;
}

void rbp_allocations_free(struct rbp_allocations *shared)
{
	rbp_watchpoint_wait(&shared->runner.watchpoint);
	rbp_pacer_free(&shared->pacer);
	rbp_table_clear(&shared->files);
	RBP_VEC_FREE(&shared->targets);
	free(shared);
}

/* A child has counted on from its parent's figures, and so may its parent have. */
static struct rbp_alloc_totals first_totals(const struct rbp_target *target,
					    const struct rbp_target_allocations *parent,
					    const struct rbp_allocator *allocator)
{
	struct rbp_alloc_totals totals = { 0 };

	if (!target->from_exec)
		rbp_refills_read_counts(target->ruby, allocator, totals.counts);
	if (!parent)
		return totals;
	struct rbp_alloc_totals parents = parent->totals;

	rbp_refills_read_counts(parent->target->ruby, allocator, parents.counts);
	for (int i = 0; i < RBP_SLOT_SIZES; i++)
		totals.counts[i] = totals.counts[i] ? RBP_MIN(totals.counts[i], parents.counts[i]) : parents.counts[i];
	return totals;
}

/* Gives the kernel the target's counts, and starts its probes unless it is a fork. */
static void begin(struct rbp_target_allocations *own, bool is_fork)
{
	struct rbp_capture *capture = rbp_engine_capture(own->engine);
	struct rbp_alloc_state state = { .totals = own->totals, .spacing_ns = RBP_SECOND / 100 };

	memcpy(state.refill_counts, state.totals.counts, sizeof(state.refill_counts));
	/* Without room, it has no stacks either, which the engine warns of. */
	if (!rbp_capture_alloc_begin(capture, own->target->id, &state)) {
		own->wants_probes = false;
		return;
	}
	/* From here on ticks read the counts, with a probe or without. */
	rbp_capture_alloc_set(capture, own->target->id, &own->allocator);
	if (is_fork || !own->wants_probes)
		return;
	rbp_steering_start(own);
	if (own->target->from_exec || rbp_engine_options(own->engine)->discover)
		return;
	rbp_pacer_wait(own->shared->pacer, own->probe);
	rbp_buffers_wait(&own->buffers, own->shared->pacer);
}

struct rbp_target_allocations *rbp_allocations_adopt(struct rbp_allocations *shared, const struct rbp_target *target,
						     bool is_fork, const struct rbp_target_allocations *parent)
{
	struct rbp_allocator allocator;
	struct rbp_error why;

	if (parent) {
		allocator = parent->allocator;
	} else if (rbp_refills_learn_counters(target->ruby, &allocator, &why)) {
		if (rbp_is_first_time(&shared->warned.no_probe))
			rbp_warn(why.fix, "%s: its allocations are left out", why.cause);
		return NULL;
	}
	struct rbp_target_allocations *own = rbp_alloc(1, sizeof(*own));
	uint64_t cpu_ns = rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	*own = (struct rbp_target_allocations){
		.shared = shared, .engine = shared->engine, .target = target, .allocator = allocator
	};
	RBP_VEC_PUSH(&shared->targets, own);
	rbp_steering_learn(own, parent);
	rbp_engine_exempt_cost(shared->engine, rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
	own->totals = first_totals(target, parent, &allocator);
	own->objects =
		(struct rbp_objects){ .engine = shared->engine,
				      .target = target,
				      .allocator = &own->allocator,
				      .runner = &shared->runner,
				      .allocated = rbp_allocated_new(&shared->accounting, target->account, target->pid,
								     allocator.counter_stride, &own->totals) };
	rbp_objects_begin(&own->objects);
	begin(own, is_fork);
	return own;
}

void rbp_allocations_feed(struct rbp_target_allocations *own, struct rbp_live_heap *heap)
{
	own->objects.heap = heap;
	rbp_live_heap_scale_by(heap, &own->objects.allocated);
}

void rbp_allocations_observe(struct rbp_target_allocations *own, struct rbp_observation *observation)
{
	bool is_collection = rbp_lines_is_collection(observation->record);

	if (!is_collection && observation->record->header.kind != RBP_RECORD_ALLOCATION)
		return;
	own->lines = rbp_lines_find(own->engine, own->target, &own->instructions, observation);
	if (is_collection)
		observation->stack = rbp_lines_choose(rbp_engine_profile(own->engine), &own->lines, RBP_ANY_TYPE);
}

void rbp_allocations_take_sample(struct rbp_target_allocations *own, const struct rbp_observation *observation)
{
	const struct rbp_walk_record *record = observation->record;
	const struct rbp_memory_sample *sample = &record->sample.memory;

	if (sample->kind == RBP_SAMPLE_BUFFER)
		rbp_allocated_buffer(&own->objects.allocated, rbp_account_attribute(own->target->account, observation),
				     rbp_lines_choose(rbp_engine_profile(own->engine), &own->lines, RBP_BUFFER_TYPES),
				     sample->weight, sample);
	else
		rbp_objects_take(&own->objects, observation, &own->lines,
				 rbp_buffers_small_limit(&own->buffers, record->header.time_ns));
}

void rbp_allocations_take(struct rbp_target_allocations *own, const struct rbp_record *record)
{
	if (record->kind == RBP_RECORD_CONTENTS)
		rbp_objects_take_contents(&own->objects, (const struct rbp_contents_record *)record);
	else if (record->kind == RBP_RECORD_BURST)
		rbp_steering_update(own, rbp_engine_now(own->engine));
}

void rbp_allocations_poll(struct rbp_target_allocations *own, uint64_t now)
{
	if (own->wants_probes && now >= own->target->seen_ns + RBP_FORK_PROBE_DELAY_NS)
		rbp_steering_start(own);
	else if (!own->wants_probes)
		rbp_steering_update(own, now);
	if (!own->probe)
		rbp_refills_read_counts(own->target->ruby, &own->allocator, own->totals.counts);
	rbp_objects_poll(&own->objects, &own->totals, now);
}

void rbp_allocations_checkpoint(struct rbp_target_allocations *own)
{
	rbp_steering_read_totals(own);
	rbp_refills_read_counts(own->target->ruby, &own->allocator, own->totals.counts);
	rbp_allocated_checkpoint(&own->objects.allocated, &own->totals, &own->shared->unsaved);
}

void rbp_allocations_flush(struct rbp_target_allocations *own)
{
	rbp_objects_flush(&own->objects);
	rbp_steering_read_totals(own);
	rbp_refills_read_counts(own->target->ruby, &own->allocator, own->totals.counts);
	rbp_allocated_flush(&own->objects.allocated, &own->totals);
	add_caveats(&own->shared->caveats, own);
	own->buffers.had_windows = false;
}

void rbp_allocations_renew(struct rbp_target_allocations *own)
{
	rbp_table_clear(&own->objects.class_cache.classes);
}

void rbp_allocations_drop(struct rbp_target_allocations *own)
{
	rbp_pacer_release(own->shared->pacer, &own->probe);
	rbp_buffers_release(&own->buffers, own->shared->pacer);
	rbp_capture_alloc_end(rbp_engine_capture(own->engine), own->target->id);
	rbp_objects_free(&own->objects);
	rbp_bytecode_clear(&own->instructions);
	RBP_VEC_EACH(other, &own->shared->targets)
		if (*other == own)
			*other = own->shared->targets.items[--own->shared->targets.count];
	free(own);
}
