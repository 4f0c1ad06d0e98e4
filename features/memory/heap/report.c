#include "features/memory/heap/report.h"

#include "base/units.h"
#include "features/memory/heap/state.h"
#include "profile/statistics.h"

#define SHORTEST_JUDGED_NS (500 * RBP_MS)
#define NOTABLE_DROPPED_NEW 32 /* they are mostly garbage */

/* The probe cannot leave out a collection, whatever the limit. */
static void judge_cost(struct rbp_live_heap *own, uint64_t probe_ns)
{
	uint64_t now = rbp_now_ns(), elapsed_ns = now - own->counted_ns;
	double percent = 100.0 * (double)probe_ns / (double)RBP_MAX(elapsed_ns, SHORTEST_JUDGED_NS);

	own->counted_ns = now;
	own->shared->counts.probe_ns += probe_ns;
	if (percent <= rbp_engine_options(own->engine)->overhead_percent || own->shared->warned_cost)
		return;
	rbp_warn("use --alloc, or `rbperf snapshot --heap`; a larger Ruby heap would collect less often",
		 "--heap alone took %.2f%% of the time of PID %d, over the limit of %g%%: it must see every collection",
		 percent, own->target->pid, rbp_engine_options(own->engine)->overhead_percent);
	own->shared->warned_cost = true;
}

/*
 * The probe learns of a missed collection only at the next, which may never come. One that was over a whole poll ago,
 * and that the tracker still lacks, was missed. This changes only the copy.
 */
static void drop_overdue(const struct rbp_live_heap *heap, struct rbp_tracker *tracker, struct heap_counts *total)
{
	const struct rbp_collections *overdue = &heap->overdue;
	bool compacted = overdue->compactions > tracker->seen.compactions;
	bool all = compacted || overdue->major > tracker->seen.major;

	if (overdue->minor + overdue->major <= tracker->seen.minor + tracker->seen.major)
		return;
	for (struct rbp_tracked *item = tracker->items; item < tracker->items + tracker->count; item++) {
		if (item->old && !all)
			continue;
		total->dropped += item->survived;
		total->dropped_in_compactions += compacted && item->survived;
		item->survived = false;
	}
}

static void write_survivors(const struct rbp_live_heap *own, const struct survivors *survivors,
			    const struct rbp_tracker *tracker, const struct rbp_accounting *accounting)
{
	struct rbp_profile *profile = rbp_accounting_sheet(accounting);
	uint32_t epoch = tracker->seen.minor + tracker->seen.major;

	rbp_survivors_write(survivors, tracker, own->target->pid, own->shared->type, accounting);
	if (!tracker->last_id)
		return;
	rbp_stat_put(profile, own->target->pid, RBP_STAT_PROCESS_HEAP_SAMPLES, tracker->count);
	rbp_stat_put(profile, own->target->pid, RBP_STAT_PROCESS_HEAP_COLLECTIONS, epoch - own->first_epoch);
	rbp_stat_put(profile, own->target->pid, RBP_STAT_PROCESS_HEAP_JUDGED_MS,
		     (uint64_t)(rbp_excess(tracker->judged_ns, tracker->first_id) / RBP_MS));
	rbp_stat_put(profile, own->target->pid, RBP_STAT_PROCESS_HEAP_WATCHED_MS,
		     (uint64_t)(rbp_excess(rbp_engine_now(own->engine), own->began_ns) / RBP_MS));
	if (tracker->last_major)
		rbp_stat_put(profile, own->target->pid, RBP_STAT_PROCESS_HEAP_MAJOR_AGE,
			     epoch - (uint32_t)tracker->last_major + 1);
}

static void write_tracker(struct rbp_live_heap *own, const struct rbp_tracker *tracker)
{
	struct heap_counts *total = &own->shared->counts, counts = counts_of(tracker);
	uint32_t epoch = tracker->seen.minor + tracker->seen.major;

	drop_overdue(own, own->shared->tracker, total);
	write_survivors(own, &own->survivors, tracker, rbp_engine_accounting(own->engine));
	total->dropped_new += counts.dropped_new - own->counted.dropped_new;
	/* Every program that starts collects before its probe is in, and loses only what Ruby's own start-up made. */
	own->shared->has_dropped |=
		!own->target->from_exec && counts.dropped_new - own->counted.dropped_new > NOTABLE_DROPPED_NEW;
	total->dropped += counts.dropped - own->counted.dropped;
	total->dropped_in_compactions += counts.dropped_in_compactions - own->counted.dropped_in_compactions;
	total->unseen += counts.unseen - own->counted.unseen;
	total->followed += counts.followed - own->counted.followed;
	judge_cost(own, counts.probe_ns - own->counted.probe_ns);
	own->counted = counts;
	own->shared->has_tracked = true;
	own->shared->has_collected |= epoch != own->first_epoch;
}

static void write_count(struct rbp_live_heap *own)
{
	const struct rbp_tracker *tracker = rbp_live_heap_update(own, RBP_MAX_TRACKED);

	/* Or a server that forks for each job would seem to have its objects once for each. */
	if (own->target->ended_ns)
		rbp_survivors_forget(&own->survivors, own->inherited_id);
	rbp_survivors_fix_labels(&own->survivors, own->target->account, own->allocated,
				 rbp_engine_profile(own->engine));
	if (tracker && !rbp_engine_probe_has_failed(own->target, &rbp_gc_sweep_probe))
		write_tracker(own, tracker);
	else if (!own->target->ended_ns || own->survivors.objects.count)
		own->shared->refused++;
	if (rbp_capture_has_stopped(rbp_engine_capture(own->engine)))
		own->shared->census_ns += rbp_growth_finish(&own->growth, own->target->ruby);
	rbp_growth_write(&own->growth, own->target->pid, rbp_engine_profile(own->engine));
	rbp_growth_restart(&own->growth);
}

/* Like an agent's period, it has the heaps of the processes that are alive. */
void rbp_live_heap_checkpoint(struct rbp_live_heap *own)
{
	if (own->target->ended_ns || rbp_engine_probe_has_failed(own->target, &rbp_gc_sweep_probe) ||
	    !rbp_live_heap_update(own, 0))
		return;
	struct survivors copy = own->survivors;

	copy.objects = rbp_table_copy(&copy.objects);
	rbp_survivors_fix_labels(&copy, own->target->account, own->allocated, rbp_engine_profile(own->engine));
	drop_overdue(own, own->shared->tracker, &(struct heap_counts){ 0 });
	write_survivors(own, &copy, own->shared->tracker, rbp_engine_unsaved(own->engine));
	rbp_table_clear(&copy.objects);
	rbp_growth_write(&own->growth, own->target->pid, rbp_engine_unsaved(own->engine)->sheet);
}

/* An agent's period has the heaps of the processes that are alive at its end. */
void rbp_live_heap_flush(struct rbp_live_heap *own)
{
	struct rbp_profile *profile = rbp_engine_profile(own->engine);

	if (!rbp_engine_options(own->engine)->watcher.deliver) {
		rbp_heap_life_begin(&own->shared->lives, profile,
				    (struct rbp_heap_life){ .pid = own->target->pid,
							    .was_running = own->was_running,
							    .start_ns = own->target->seen_ns,
							    .end_ns = own->target->ended_ns });
		write_count(own);
		rbp_heap_life_end(&own->shared->lives, profile);
	} else if (!own->target->ended_ns) {
		write_count(own);
	} else if (own->survivors.objects.count) {
		rbp_stat_put(profile, own->target->pid, RBP_STAT_PROCESS_HEAP_LEFT_OUT, 1);
	}
}

void rbp_live_heaps_describe(const struct rbp_live_heaps *shared, struct rbp_profile *profile)
{
	rbp_stat_set(profile, RBP_STAT_HEAP_DROPPED_SAMPLES, shared->counts.dropped);
	rbp_stat_set(profile, RBP_STAT_HEAP_DROPPED_NEW_SAMPLES, shared->counts.dropped_new);
	rbp_stat_set(profile, RBP_STAT_HEAP_MOVED_SAMPLES, shared->counts.followed);
	rbp_stat_set(profile, RBP_STAT_HEAP_UNSEEN_COLLECTIONS, shared->counts.unseen);
	rbp_stat_set(profile, RBP_STAT_HEAP_REFUSED_PROCESSES, shared->refused);
	rbp_stat_set(profile, RBP_STAT_HEAP_CENSUS_NS, shared->census_ns);
	rbp_stat_set(profile, RBP_STAT_HEAP_PROBE_NS, shared->counts.probe_ns);
}

void rbp_live_heaps_report(struct rbp_live_heaps *shared)
{
	rbp_heap_drop_replaced(rbp_engine_profile(shared->engine), &shared->lives);
	if (shared->has_tracked && !shared->has_collected &&
	    rbp_capture_has_stopped(rbp_engine_capture(shared->engine)) &&
	    !rbp_engine_options(shared->engine)->discover)
		rbp_warn("record for longer, while the process works; `rbperf snapshot --heap` counts what it has now",
			 "no collection ran during the recording, so no object is known to be alive");
	if ((shared->counts.dropped || shared->has_dropped) && !shared->warned_dropped) {
		bool compacted = shared->counts.dropped_in_compactions;

		rbp_warn(compacted ? "the growth by class is right either way; to see all sites, record between "
				     "compactions"
				   : "the growth by class is right either way; to see all sites, start once the "
				     "process runs",
			 "dropped %s samples of live objects after %s: inuse_objects is too low",
			 rbp_count_text(shared->counts.dropped + shared->counts.dropped_new).text,
			 compacted ? "a compaction" : "a collection that came before the probe was in");
		shared->warned_dropped = true;
	}
	shared->counts = (struct heap_counts){ 0 };
	shared->refused = shared->census_ns = 0;
}
