/* --heap: the kernel knows which sampled objects live (features/memory/bpf/heap.h); this joins that to their stacks. */
#include <errno.h>
#include <inttypes.h>

#include "base/units.h"
#include "engine/internal.h"
#include "features/memory/heap/growth.h"
#include "features/memory/heap/survivors.h"
#include "features/memory/heap/watches.h"
#include "features/memory/probes/pacing.h"
#include "profile/successors.h"
#include "ruby/heap/pages.h"

/* How long the censuses may keep the records waiting, at each sweep. */
#define CENSUS_SLICE_NS (20 * RBP_MS)
/* Of the overhead limit, for all censuses but those at the two ends; what was not used for this long can be later. */
#define CENSUS_SHARE 0.1
#define CENSUS_CREDIT_NS (60 * RBP_SECOND)
#define SHORTEST_JUDGED_NS (500 * RBP_MS)
#define REMEASURED_PER_UPDATE 16
#define MAX_ADDED_PER_UPDATE 1024
#define NOTABLE_DROPPED_NEW 32 /* they are mostly garbage */

struct heap_counts {
	uint64_t dropped, dropped_new, dropped_in_compactions, unseen, followed, probe_ns;
};

struct engine_heap {
	struct rbp_watch watch[2]; /* the one last read */
	uint32_t type, watched; /* the second counts targets */
	uint64_t sweep_ns, slice_end_ns;
	uint64_t paid_ns; /* when the censuses so far are within their share */
	struct heap_counts counts; /* in this period */
	rbp_heap_lives lives; /* whose counts are in the profile */
	uint64_t refused, census_ns;
	bool has_watched, has_collected, has_dropped;
	bool warned_refused, warned_census, warned_dropped, warned_cost;
};

struct target_heap {
	struct survivors survivors;
	struct growth growth;
	struct heap_counts counted; /* the watch's, as of the last period */
	uint64_t counted_ns, began_ns;
	struct rbp_collections earlier, overdue; /* the process's, at the last update and at the one before */
	uint64_t inherited_id; /* of the last object that it has from its parent */
	uint32_t first_epoch, updated_epoch, added;
	bool was_running; /* before the recording began */
};

static void open_heap(struct rbp_engine *engine)
{
	engine->heap = rbp_alloc(1, sizeof(*engine->heap));
	engine->heap->type = rbp_profile_add_type(engine->accounting.profile, "inuse_objects", "count");
	rbp_profile_add_type(engine->accounting.profile, "inuse_space", "bytes");
}

static const struct rbp_watch *read_watch(struct rbp_engine *engine, const struct target *target)
{
	struct rbp_watch *watch = engine->heap->watch;

	return rbp_watches_read(engine->capture, target->id, watch) && watch->count <= RBP_MAX_WATCHED ? watch : NULL;
}

static struct heap_counts counts_of(const struct rbp_watch *watch)
{
	return (struct heap_counts){
		watch->dropped, watch->dropped_new, watch->dropped_in_compactions,
		watch->unseen,	watch->followed,    watch->busy_ns + watch->hits * RBP_STEPPED_TRAP_NS
	};
}

static bool refuse(struct rbp_engine *engine, const struct target *target, const char *fix, const char *why)
{
	engine->heap->refused++;
	if (!engine->heap->warned_refused)
		rbp_warn(fix, "no live heap for PID %d: %s", target->pid, why);
	engine->heap->warned_refused = true;
	return false;
}

static bool refuse_for_room(struct rbp_engine *engine, struct target *target)
{
	target->lacks.heap = true;
	return refuse(engine, target, "record fewer processes at once", "there is no room for another process");
}

static bool start_watch(struct rbp_engine *engine, struct target *target)
{
	const struct rbp_ruby *ruby = target->ruby;
	struct rbp_watch *watch = engine->heap->watch;
	struct rbp_page page;

	*watch = (struct rbp_watch){ .pages = rbp_page_layout_of(ruby),
				     .gc_flags = ruby->vm.gc_flags,
				     .collections = rbp_collections_address(ruby),
				     .root = ruby->bias + ruby->binary->object_class,
				     .has_compaction = ruby->layout.compaction != RBP_NO_COMPACTION };
	if (!watch->collections || !rbp_page_of(ruby, rbp_heap_root(ruby), &page))
		return rbp_heap_root(ruby) &&
		       refuse(engine, target, "use a build with Ruby's default collector, or upgrade rbperf",
			      "its heap is not laid out as its Ruby version has it");
	rbp_collections_read(ruby, &watch->seen);

	int ret = rbp_watches_add(engine->capture, target->id, watch);
	return !ret || ret == -EEXIST || refuse_for_room(engine, target);
}

static void adopt(struct rbp_engine *engine, struct target *target, const struct target *parent)
{
	if (!rbp_shares_allow(engine, target, RBP_MAX_WATCHES, engine->heap->watched, 0)) {
		rbp_watches_remove(engine->capture, target->id);
		refuse_for_room(engine, target);
		return;
	}
	/* A fork has had its parent's watch since its first moment. */
	const struct rbp_watch *watch = read_watch(engine, target);

	if (!watch && (!start_watch(engine, target) || !(watch = read_watch(engine, target))))
		return;
	struct target_heap *heap = target->heap = rbp_alloc(1, sizeof(*heap));

	engine->heap->watched++;
	heap->survivors = rbp_survivors_new();
	heap->first_epoch = watch->seen.minor + watch->seen.major;
	heap->counted = counts_of(watch);
	heap->counted_ns = rbp_now_ns();
	heap->began_ns = rbp_capture_now(engine->capture);
	heap->was_running = !parent && !target->from_exec;
	/* Sampling begins when this returns. Without the probe, what is sampled would be lost at the next collection.
	 */
	if (heap->was_running)
		rbp_probes_update(engine, target, heap->began_ns);
	if (heap->was_running && engine->prober && !engine->options.discover)
		rbp_prober_wait(engine->prober);
	if (!parent || !parent->heap)
		return;
	heap->first_epoch = parent->heap->first_epoch;
	heap->began_ns = parent->heap->began_ns;
	heap->inherited_id = watch->last_id;
	heap->survivors = parent->heap->survivors;
	heap->survivors.objects = rbp_table_copy(&parent->heap->survivors.objects);
	rbp_survivors_settle(&heap->survivors, parent->account, rbp_allocations_of(parent), engine->accounting.profile);
}

static const struct rbp_watch *update(struct rbp_engine *engine, struct target *target, uint32_t remeasured)
{
	const struct rbp_watch *watch = read_watch(engine, target);
	struct target_heap *heap = target->heap;

	heap->added = 0;
	if (!watch)
		return NULL;
	heap->updated_epoch = watch->seen.minor + watch->seen.major;
	rbp_survivors_update(&heap->survivors, watch);
	if (!target->ended_ns)
		rbp_survivors_measure(&heap->survivors, watch, target->ruby, remeasured);
	return watch;
}

void rbp_heap_track(struct rbp_engine *engine, struct target *target, const struct rbp_allocation *allocation)
{
	(void)engine;
	/* Should the watch be unreadable for long, the table stays bounded. */
	if (!target->heap || target->heap->survivors.objects.count >= 64 * RBP_MAX_WATCHED)
		return;
	rbp_survivors_add(&target->heap->survivors, allocation);
	target->heap->added++;
}

void rbp_heap_reweigh(struct target *target, uint64_t id, double weight)
{
	if (target->heap)
		rbp_survivors_reweigh(&target->heap->survivors, id, weight);
}

static void step_census(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct engine_heap *shared = engine->heap;
	struct growth *growth = &target->heap->growth;
	double share = CENSUS_SHARE * engine->options.overhead_percent / 100;
	bool at_start = !growth->ended_ns && target->heap->was_running;

	if (!growth->current && !at_start &&
	    (shared->paid_ns > now || !rbp_growth_is_due(growth, share / engine->targets.count)))
		return;
	if (shared->sweep_ns != now) {
		shared->sweep_ns = now;
		shared->slice_end_ns = rbp_now_ns() + CENSUS_SLICE_NS;
	}
	uint64_t cost_ns = rbp_growth_step(growth, target->ruby, shared->slice_end_ns);

	shared->census_ns += cost_ns;
	if (!at_start)
		shared->paid_ns = RBP_MAX(shared->paid_ns, rbp_excess(now, CENSUS_CREDIT_NS)) +
				  (uint64_t)((double)cost_ns / share);
	/* Hidden from the governor: a lower rate would not make it cheaper. */
	engine->governor.last.cost_ns += cost_ns;
	/* After a census that succeeded, a failure is a VM that is freeing its heap. */
	if (growth->error.cause[0] && !growth->first && !shared->warned_census) {
		rbp_warn(growth->error.fix, "no growth by class: %s", growth->error.cause);
		shared->warned_census = true;
	}
}

static void poll(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	if (!target->heap)
		return;
	struct target_heap *heap = target->heap;
	struct rbp_gc gc = rbp_ruby_gc(target->ruby);

	if (heap->survivors.objects.count &&
	    (rbp_gc_epoch(&gc) != heap->updated_epoch || heap->added > MAX_ADDED_PER_UPDATE)) {
		heap->overdue = heap->earlier;
		rbp_collections_read(target->ruby, &heap->earlier);
		update(engine, target, REMEASURED_PER_UPDATE);
	}
	step_census(engine, target, now);
}

/* The probe cannot leave out a collection, whatever the limit. */
static void judge_cost(struct rbp_engine *engine, struct target *target, uint64_t probe_ns)
{
	uint64_t now = rbp_now_ns(), elapsed_ns = now - target->heap->counted_ns;
	double percent = 100.0 * (double)probe_ns / (double)RBP_MAX(elapsed_ns, SHORTEST_JUDGED_NS);

	target->heap->counted_ns = now;
	engine->heap->counts.probe_ns += probe_ns;
	if (percent <= engine->options.overhead_percent || engine->heap->warned_cost)
		return;
	rbp_warn("use --alloc, or `rbperf snapshot --heap`; a larger Ruby heap would collect less often",
		 "--heap alone took %.2f%% of the time of PID %d, over the limit of %g%%: it must see every collection",
		 percent, target->pid, engine->options.overhead_percent);
	engine->heap->warned_cost = true;
}

/*
 * The probe learns of a missed collection only at the next, which may never come. One that was over a whole sweep ago,
 * and that the watch still lacks, was missed. This changes only the copy.
 */
static void drop_overdue(const struct target_heap *heap, struct rbp_watch *watch, struct heap_counts *total)
{
	const struct rbp_collections *overdue = &heap->overdue;
	bool compacted = overdue->compactions > watch->seen.compactions;
	bool all = compacted || overdue->major > watch->seen.major;

	if (overdue->minor + overdue->major <= watch->seen.minor + watch->seen.major)
		return;
	for (struct rbp_watched *item = watch->items; item < watch->items + watch->count; item++) {
		if (item->old && !all)
			continue;
		total->dropped += item->survived;
		total->dropped_in_compactions += compacted && item->survived;
		item->survived = false;
	}
}

static void write_survivors(const struct rbp_engine *engine, const struct target *target,
			    const struct survivors *survivors, const struct rbp_watch *watch,
			    const struct rbp_accounting *accounting)
{
	struct rbp_profile *profile = rbp_accounting_sheet(accounting);
	const struct target_heap *heap = target->heap;
	uint32_t epoch = watch->seen.minor + watch->seen.major;

	rbp_survivors_write(survivors, watch, target->pid, engine->heap->type, accounting);
	if (!watch->last_id)
		return;
	rbp_profile_comment(profile, "#process.%d.heap_samples=%u", target->pid, watch->count);
	rbp_profile_comment(profile, "#process.%d.heap_collections=%u", target->pid, epoch - heap->first_epoch);
	rbp_profile_comment(profile, "#process.%d.heap_judged_ms=%" PRIu64, target->pid,
			    (uint64_t)(rbp_excess(watch->polled_ns, watch->first_id) / RBP_MS));
	rbp_profile_comment(profile, "#process.%d.heap_watched_ms=%" PRIu64, target->pid,
			    (uint64_t)(rbp_excess(rbp_capture_now(engine->capture), heap->began_ns) / RBP_MS));
	if (watch->last_major)
		rbp_profile_comment(profile, "#process.%d.heap_major_age=%u", target->pid,
				    epoch - (uint32_t)watch->last_major + 1);
}

static void write_watch(struct rbp_engine *engine, struct target *target, const struct rbp_watch *watch)
{
	struct heap_counts *total = &engine->heap->counts, counts = counts_of(watch);
	struct target_heap *heap = target->heap;
	uint32_t epoch = watch->seen.minor + watch->seen.major;

	drop_overdue(heap, engine->heap->watch, total);
	write_survivors(engine, target, &heap->survivors, watch, &engine->accounting);
	total->dropped_new += counts.dropped_new - heap->counted.dropped_new;
	/* Every program that starts collects before its probe is in, and loses only what Ruby's own start-up made. */
	engine->heap->has_dropped |=
		!target->from_exec && counts.dropped_new - heap->counted.dropped_new > NOTABLE_DROPPED_NEW;
	total->dropped += counts.dropped - heap->counted.dropped;
	total->dropped_in_compactions += counts.dropped_in_compactions - heap->counted.dropped_in_compactions;
	total->unseen += counts.unseen - heap->counted.unseen;
	total->followed += counts.followed - heap->counted.followed;
	judge_cost(engine, target, counts.probe_ns - heap->counted.probe_ns);
	heap->counted = counts;
	engine->heap->has_watched = true;
	engine->heap->has_collected |= epoch != heap->first_epoch;
}

static void write_count(struct rbp_engine *engine, struct target *target)
{
	const struct rbp_watch *watch = update(engine, target, RBP_MAX_WATCHED);

	/* Or a server that forks for each job would seem to have its objects once for each. */
	if (target->ended_ns)
		rbp_survivors_forget(&target->heap->survivors, target->heap->inherited_id);
	rbp_survivors_settle(&target->heap->survivors, target->account, rbp_allocations_of(target),
			     engine->accounting.profile);
	if (watch && !target->probes[RBP_PROBE_GC_SWEEP].given_up)
		write_watch(engine, target, watch);
	else if (!target->ended_ns || target->heap->survivors.objects.count)
		engine->heap->refused++;
	if (rbp_watches_stopped(engine->capture))
		engine->heap->census_ns += rbp_growth_finish(&target->heap->growth, target->ruby);
	rbp_growth_write(&target->heap->growth, target->pid, engine->accounting.profile);
	rbp_growth_restart(&target->heap->growth);
}

/* Like an agent's period, it has the heaps of the processes that are alive. */
static void checkpoint(struct rbp_engine *engine, struct target *target)
{
	if (!target->heap || target->ended_ns || target->probes[RBP_PROBE_GC_SWEEP].given_up ||
	    !update(engine, target, 0))
		return;
	struct survivors copy = target->heap->survivors;

	copy.objects = rbp_table_copy(&copy.objects);
	rbp_survivors_settle(&copy, target->account, rbp_allocations_of(target), engine->accounting.profile);
	drop_overdue(target->heap, engine->heap->watch, &(struct heap_counts){ 0 });
	write_survivors(engine, target, &copy, engine->heap->watch, &engine->unsaved.accounting);
	rbp_table_clear(&copy.objects);
	rbp_growth_write(&target->heap->growth, target->pid, engine->unsaved.accounting.sheet);
}

/* An agent's period has the heaps of the processes that are alive at its end. */
static void flush(struct rbp_engine *engine, struct target *target)
{
	struct rbp_profile *profile = engine->accounting.profile;

	if (!target->heap)
		return;
	if (!engine->options.watcher.deliver) {
		rbp_successors_begin(&engine->heap->lives, profile,
				     (struct rbp_heap_life){ .pid = target->pid,
							     .was_running = target->heap->was_running,
							     .start_ns = target->seen_ns,
							     .end_ns = target->ended_ns });
		write_count(engine, target);
		rbp_successors_end(&engine->heap->lives, profile);
	} else if (!target->ended_ns) {
		write_count(engine, target);
	} else if (target->heap->survivors.objects.count) {
		rbp_profile_comment(profile, "#process.%d.heap_left_out=1", target->pid);
	}
}

static void renew(struct rbp_engine *engine, struct target *target, struct rbp_copier *copier)
{
	(void)engine;
	if (target && target->heap)
		rbp_survivors_renew(&target->heap->survivors, copier);
}

static void drop(struct rbp_engine *engine, struct target *target)
{
	rbp_watches_remove(engine->capture, target->id);
	if (!target->heap)
		return;
	engine->heap->watched--;
	rbp_table_clear(&target->heap->survivors.objects);
	rbp_growth_free(&target->heap->growth);
	rbp_free(&target->heap);
}

static void describe(const struct rbp_engine *engine, struct rbp_profile *profile)
{
	const struct engine_heap *heap = engine->heap;

	rbp_profile_comment(profile, "#heap_dropped_samples=%" PRIu64, heap->counts.dropped);
	rbp_profile_comment(profile, "#heap_dropped_new_samples=%" PRIu64, heap->counts.dropped_new);
	rbp_profile_comment(profile, "#heap_moved_samples=%" PRIu64, heap->counts.followed);
	rbp_profile_comment(profile, "#heap_unseen_collections=%" PRIu64, heap->counts.unseen);
	rbp_profile_comment(profile, "#heap_refused_processes=%" PRIu64, heap->refused);
	rbp_profile_comment(profile, "#heap_census_ns=%" PRIu64, heap->census_ns);
	rbp_profile_comment(profile, "#heap_probe_ns=%" PRIu64, heap->counts.probe_ns);
}

static void report(struct rbp_engine *engine)
{
	struct engine_heap *heap = engine->heap;

	rbp_successors_choose(engine->accounting.profile, &heap->lives);
	if (heap->has_watched && !heap->has_collected && rbp_watches_stopped(engine->capture) &&
	    !engine->options.discover)
		rbp_warn("record for longer, while the process works; `rbperf snapshot --heap` counts what it has now",
			 "no collection ran during the recording, so no object is known to be alive");
	if ((heap->counts.dropped || heap->has_dropped) && !heap->warned_dropped) {
		bool compacted = heap->counts.dropped_in_compactions;

		rbp_warn(compacted ? "the growth by class is right either way; to see all sites, record between "
				     "compactions"
				   : "the growth by class is right either way; to see all sites, start once the "
				     "process runs",
			 "dropped %s samples of live objects after %s: inuse_objects is too low",
			 rbp_count_text(heap->counts.dropped + heap->counts.dropped_new).text,
			 compacted ? "a compaction" : "a collection that came before the probe was in");
		heap->warned_dropped = true;
	}
	heap->counts = (struct heap_counts){ 0 };
	heap->refused = heap->census_ns = 0;
}

static void close_heap(struct rbp_engine *engine)
{
	RBP_VEC_FREE(&engine->heap->lives);
	rbp_free(&engine->heap);
}

const struct feature rbp_heap_feature = { .open = open_heap,
					  .adopt = adopt,
					  .poll = poll,
					  .flush = flush,
					  .renew = renew,
					  .drop = drop,
					  .checkpoint = checkpoint,
					  .describe = describe,
					  .report = report,
					  .close = close_heap };
