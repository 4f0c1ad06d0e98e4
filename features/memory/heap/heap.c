#include "features/memory/heap/heap.h"

#include <errno.h>

#include "features/memory/heap/state.h"
#include "features/memory/heap/trackers.h"
#include "ruby/frames/reader.h"
#include "ruby/heap/pages.h"
#include "ruby/objects/classes.h"
#include "ruby/vm/sites.h"

/* How long the censuses may keep the records waiting, at each poll. */
#define CENSUS_SLICE_NS (20 * RBP_MS)
/* Of the overhead limit, for all censuses but the first and last. What was not used is kept as credit for a time. */
#define CENSUS_SHARE 0.1
#define CENSUS_CREDIT_NS (60 * RBP_SECOND)
#define REMEASURED_PER_UPDATE 16
#define MAX_ADDED_PER_UPDATE 1024

const struct rbp_probe_type rbp_gc_sweep_probe = {
	.program = "on_sweep_start",
	.sites = rbp_sites_gc_sweep,
	.in_collector = true,
	.name = "heap",
	.loss = "it has no live objects in the profile",
	.fix = "go by the growth by class, or by `rbperf snapshot --heap`: they need no probe",
};

struct rbp_live_heaps *rbp_live_heaps_new(struct rbp_engine *engine)
{
	struct rbp_live_heaps *shared = rbp_alloc(1, sizeof(*shared));

	shared->engine = engine;
	shared->type = rbp_type_add(rbp_engine_profile(engine), RBP_TYPE_INUSE_OBJECTS);
	rbp_type_add(rbp_engine_profile(engine), RBP_TYPE_INUSE_SPACE);
	return shared;
}

void rbp_live_heaps_forget(struct rbp_live_heaps *shared, uint64_t target)
{
	rbp_trackers_remove(rbp_engine_capture(shared->engine), target);
}

void rbp_live_heaps_free(struct rbp_live_heaps *shared)
{
	RBP_VEC_FREE(&shared->lives);
	free(shared);
}

static const struct rbp_tracker *read_tracker(struct rbp_live_heaps *shared, const struct rbp_target *target)
{
	struct rbp_tracker *tracker = shared->tracker;

	return rbp_trackers_read(rbp_engine_capture(shared->engine), target->id, tracker) &&
			       tracker->count <= RBP_MAX_TRACKED
		       ? tracker
		       : NULL;
}

static bool refuse(struct rbp_live_heaps *shared, const struct rbp_target *target, const char *fix, const char *why)
{
	shared->refused++;
	if (rbp_is_first_time(&shared->warned_refused))
		rbp_warn(fix, "no live heap for PID %d: %s", target->pid, why);
	return false;
}

static bool refuse_for_room(struct rbp_live_heaps *shared, const struct rbp_target *target)
{
	rbp_engine_note_lack(target, RBP_STAT_PROCESS_WATCH_WITHOUT_ROOM);
	return refuse(shared, target, "record fewer processes at once", "there is no room for another process");
}

static bool start_tracker(struct rbp_live_heaps *shared, const struct rbp_target *target)
{
	const struct rbp_ruby *ruby = target->ruby;
	struct rbp_tracker *tracker = shared->tracker;
	struct rbp_page page;

	*tracker = (struct rbp_tracker){ .pages = rbp_page_layout_of(ruby),
					 .gc_flags = ruby->vm.gc_flags,
					 .collections = rbp_collections_address(ruby),
					 .root = ruby->bias + ruby->binary->object_class,
					 .has_compaction = ruby->layout.compaction != RBP_NO_COMPACTION };
	if (!tracker->collections || !rbp_page_of(ruby, rbp_class_root(ruby), &page))
		return rbp_class_root(ruby) &&
		       refuse(shared, target, "use a build with Ruby's default collector, or upgrade rbperf",
			      "its heap is not laid out as its Ruby version has it");
	rbp_collections_read(ruby, &tracker->seen);

	int ret = rbp_trackers_add(rbp_engine_capture(shared->engine), target->id, tracker);
	return !ret || ret == -EEXIST || refuse_for_room(shared, target);
}

static void inherit(struct rbp_live_heap *own, const struct rbp_live_heap *parent, const struct rbp_tracker *tracker)
{
	own->first_epoch = parent->first_epoch;
	own->began_ns = parent->began_ns;
	own->inherited_id = tracker->last_id;
	own->survivors = parent->survivors;
	own->survivors.objects = rbp_table_copy(&parent->survivors.objects);
	rbp_survivors_fix_labels(&own->survivors, parent->target->account, parent->allocated,
				 rbp_engine_profile(own->engine));
}

struct rbp_live_heap *rbp_live_heap_adopt(struct rbp_live_heaps *shared, const struct rbp_target *target, bool is_fork,
					  const struct rbp_live_heap *parent)
{
	struct rbp_engine *engine = shared->engine;

	if (!rbp_engine_has_room(engine, target, RBP_MAX_TRACKERS, shared->tracked, 0)) {
		rbp_live_heaps_forget(shared, target->id);
		refuse_for_room(shared, target);
		return NULL;
	}
	/* A fork has had a copy of its parent's table since its first moment. */
	const struct rbp_tracker *tracker = read_tracker(shared, target);

	if (!tracker && (!start_tracker(shared, target) || !(tracker = read_tracker(shared, target))))
		return NULL;
	struct rbp_live_heap *own = rbp_alloc(1, sizeof(*own));

	shared->tracked++;
	*own = (struct rbp_live_heap){ .shared = shared,
				       .engine = engine,
				       .target = target,
				       .survivors = rbp_survivors_new(),
				       .first_epoch = tracker->seen.minor + tracker->seen.major,
				       .counted = counts_of(tracker),
				       .counted_ns = rbp_now_ns(),
				       .began_ns = rbp_engine_now(engine),
				       .was_running = !is_fork && !target->from_exec };
	rbp_engine_add_probe(target, &rbp_gc_sweep_probe);
	/* Sampling begins when this returns, and without the probe its samples would be lost at the next collection. */
	if (own->was_running)
		rbp_engine_attach_probes(engine, target);
	if (parent)
		inherit(own, parent, tracker);
	return own;
}

void rbp_live_heap_scale_by(struct rbp_live_heap *own, const struct rbp_allocated *allocated)
{
	own->allocated = allocated;
}

void rbp_live_heap_track(struct rbp_live_heap *own, const struct rbp_allocation *allocation)
{
	/* Should the kernel's table be unreadable for long, this one stays bounded. */
	if (!own || own->survivors.objects.count >= 64 * RBP_MAX_TRACKED)
		return;
	rbp_survivors_add(&own->survivors, allocation);
	own->added++;
}

void rbp_live_heap_reweigh(struct rbp_live_heap *own, uint64_t id, double weight)
{
	if (own)
		rbp_survivors_reweigh(&own->survivors, id, weight);
}

const struct rbp_tracker *rbp_live_heap_update(struct rbp_live_heap *own, uint32_t remeasured)
{
	const struct rbp_tracker *tracker = read_tracker(own->shared, own->target);

	own->added = 0;
	if (!tracker)
		return NULL;
	own->updated_epoch = tracker->seen.minor + tracker->seen.major;
	rbp_survivors_update(&own->survivors, tracker);
	if (!own->target->ended_ns)
		rbp_survivors_measure(&own->survivors, tracker, own->target->ruby, remeasured);
	return tracker;
}

static void step_census(struct rbp_live_heap *own, uint64_t now)
{
	struct rbp_live_heaps *shared = own->shared;
	struct growth *growth = &own->growth;
	double share = CENSUS_SHARE * rbp_engine_options(own->engine)->overhead_percent / 100;
	bool at_start = !growth->ended_ns && own->was_running;

	if (!growth->current && !at_start &&
	    (shared->paid_ns > now || !rbp_growth_is_due(growth, share / rbp_engine_target_count(own->engine))))
		return;
	if (shared->polled_ns != now) {
		shared->polled_ns = now;
		shared->slice_end_ns = rbp_now_ns() + CENSUS_SLICE_NS;
	}
	uint64_t cost_ns = rbp_growth_step(growth, own->target->ruby, shared->slice_end_ns);

	shared->census_ns += cost_ns;
	if (!at_start)
		shared->paid_ns = RBP_MAX(shared->paid_ns, rbp_excess(now, CENSUS_CREDIT_NS)) +
				  (uint64_t)((double)cost_ns / share);
	rbp_engine_exempt_cost(own->engine, cost_ns);
	/* After a census that succeeded, a failure is a VM that is freeing its heap. */
	if (growth->error.cause[0] && !growth->first && !shared->warned_census) {
		rbp_warn(growth->error.fix, "no growth by class: %s", growth->error.cause);
		shared->warned_census = true;
	}
}

void rbp_live_heap_poll(struct rbp_live_heap *own, uint64_t now)
{
	struct rbp_gc gc = rbp_ruby_gc(own->target->ruby);

	if (own->survivors.objects.count &&
	    (rbp_gc_epoch(&gc) != own->updated_epoch || own->added > MAX_ADDED_PER_UPDATE)) {
		own->overdue = own->earlier;
		rbp_collections_read(own->target->ruby, &own->earlier);
		rbp_live_heap_update(own, REMEASURED_PER_UPDATE);
	}
	step_census(own, now);
}

void rbp_live_heap_renew(struct rbp_live_heap *own, struct rbp_copier *copier)
{
	rbp_survivors_renew(&own->survivors, copier);
}

void rbp_live_heap_drop(struct rbp_live_heap *own)
{
	own->shared->tracked--;
	rbp_table_clear(&own->survivors.objects);
	rbp_growth_free(&own->growth);
	free(own);
}
