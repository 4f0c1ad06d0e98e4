/*
 * --alloc samples allocations (alloc/), and --heap follows those samples until they die (heap/). docs/memory.md and
 * docs/heap.md have the methods.
 */
#include "engine/services.h"
#include "features/memory/alloc/allocations.h"
#include "features/memory/alloc/report.h"
#include "features/memory/heap/report.h"
#include "features/memory/heap/trackers.h"
#include "features/memory/probes/maps.h"
#include "features/memory/support.h"

struct memory {
	struct rbp_allocations *allocations;
	struct rbp_live_heaps *heaps; /* NULL without --heap */
};

/* Either may be NULL. */
struct memory_target {
	struct rbp_target_allocations *allocations;
	struct rbp_live_heap *heap;
};

static void ask(const struct rbp_engine_options *options, struct rbp_needs *needs)
{
	if (!options->memory.alloc)
		return;
	/* A fork's heap must be followed from its first moment, and open pages are read when a collection starts. */
	needs->every_fork = needs->every_collection = true;
	needs->also_slowed = "allocations";
}

static void prepare(const struct rbp_engine_options *options, struct rbperf_bpf *bpf)
{
	rbp_capture_alloc_prepare(bpf, options->memory.alloc);
	rbp_trackers_prepare(bpf, options->memory.heap);
}

static bool is_valid(const struct rbp_record *record, size_t size, uint32_t walkers)
{
	(void)walkers;
	switch (record->kind) {
	case RBP_RECORD_ALLOCATION:
		return ((const struct rbp_walk_record *)record)->sample.memory.size < RBP_SLOT_SIZES;
	case RBP_RECORD_CONTENTS:
		return size == sizeof(struct rbp_contents_record);
	case RBP_RECORD_BURST:
		return size == sizeof(*record);
	default:
		return false;
	}
}

static void *open_memory(struct rbp_engine *engine)
{
	const struct rbp_memory_settings *settings = &rbp_engine_options(engine)->memory;

	if (!settings->alloc)
		return NULL;
	struct memory *memory = rbp_alloc(1, sizeof(*memory));

	memory->allocations = rbp_allocations_new(engine);
	memory->heaps = settings->heap ? rbp_live_heaps_new(engine) : NULL;
	return memory;
}

static void take_record(void *state, void *adopted, const struct rbp_record *record)
{
	struct memory_target *own = adopted;

	(void)state;
	if (own && own->allocations)
		rbp_allocations_take(own->allocations, record);
}

static void describe(void *state, struct rbp_profile *profile)
{
	const struct memory *memory = state;

	rbp_allocations_describe(memory->allocations, profile);
	if (memory->heaps)
		rbp_live_heaps_describe(memory->heaps, profile);
}

static void report(void *state)
{
	struct memory *memory = state;

	rbp_allocations_report(memory->allocations);
	if (memory->heaps)
		rbp_live_heaps_report(memory->heaps);
}

static void forget(void *state, uint64_t target)
{
	struct memory *memory = state;

	if (memory->heaps)
		rbp_live_heaps_forget(memory->heaps, target);
}

static void close_memory(void *state)
{
	struct memory *memory = state;

	rbp_allocations_free(memory->allocations);
	if (memory->heaps)
		rbp_live_heaps_free(memory->heaps);
	free(memory);
}

static void *adopt(void *state, const struct rbp_target *target, bool is_fork, void *parent)
{
	struct memory *memory = state;
	struct memory_target *own = rbp_alloc(1, sizeof(*own)), *parents = parent;

	own->allocations =
		rbp_allocations_adopt(memory->allocations, target, is_fork, parents ? parents->allocations : NULL);
	if (memory->heaps)
		own->heap = rbp_live_heap_adopt(memory->heaps, target, is_fork, parents ? parents->heap : NULL);
	if (own->allocations && own->heap)
		rbp_allocations_feed(own->allocations, own->heap);
	return own;
}

static void observe(void *adopted, struct rbp_observation *observation)
{
	struct memory_target *own = adopted;

	if (own->allocations)
		rbp_allocations_observe(own->allocations, observation);
}

static void take_walk(void *adopted, const struct rbp_observation *observation)
{
	struct memory_target *own = adopted;

	if (own->allocations)
		rbp_allocations_take_sample(own->allocations, observation);
}

static void poll(void *adopted, uint64_t now)
{
	struct memory_target *own = adopted;

	if (own->allocations)
		rbp_allocations_poll(own->allocations, now);
	if (own->heap)
		rbp_live_heap_poll(own->heap, now);
}

static void flush(void *adopted)
{
	struct memory_target *own = adopted;

	if (own->allocations)
		rbp_allocations_flush(own->allocations);
	if (own->heap)
		rbp_live_heap_flush(own->heap);
}

static void checkpoint(void *adopted)
{
	struct memory_target *own = adopted;

	if (own->allocations)
		rbp_allocations_checkpoint(own->allocations);
	if (own->heap)
		rbp_live_heap_checkpoint(own->heap);
}

static void renew_target(void *adopted, struct rbp_copier *copier)
{
	struct memory_target *own = adopted;

	if (own->allocations)
		rbp_allocations_renew(own->allocations);
	if (own->heap)
		rbp_live_heap_renew(own->heap, copier);
}

static void drop(void *adopted)
{
	struct memory_target *own = adopted;

	if (own->allocations)
		rbp_allocations_drop(own->allocations);
	if (own->heap)
		rbp_live_heap_drop(own->heap);
	free(own);
}

const struct rbp_feature rbp_memory_feature = {
	.check = rbp_memory_check,
	.diagnose = rbp_memory_diagnose,
	.ask = ask,
	.prepare = prepare,
	.checks.record = is_valid,
	.open = open_memory,
	.record = take_record,
	.describe = describe,
	.report = report,
	.forget = forget,
	.close = close_memory,
	.adopt = adopt,
	.observe = observe,
	.walk = take_walk,
	.poll = poll,
	.flush = flush,
	.checkpoint = checkpoint,
	.renew_target = renew_target,
	.drop = drop,
};
