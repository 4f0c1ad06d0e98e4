/* --alloc: each process's probes, and what their samples go to. docs/memory.md has the method. */
#include "features/memory/alloc/allocations.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/units.h"
#include "engine/internal.h"
#include "features/memory/alloc/buffers.h"
#include "features/memory/alloc/objects.h"
#include "features/memory/vm/refills.h"
#include "ruby/vm/sites.h"

/* A probe is not worth its removal in a process that is about to exec or exit. */
#define FORK_DELAY_NS (20 * RBP_MS)
#define MOST_SLOWDOWN 6.0
#define BUFFER_SHARE 0.3 /* of the limit, besides what the refill probe leaves */
#define HITS_TO_JUDGE 64
#define NOTABLE_SHARE 0.1
#define NOTABLE_OBJECTS 100000
#define NOTABLE_ERROR 0.25

enum {
	WARNED_NO_PROBE = 1 << 0,
	WARNED_AFTER_GC = 1 << 1,
	WARNED_UNSAMPLED = 1 << 2,
	WARNED_ROWS = 1 << 3,
	WARNED_NO_BUFFERS = 1 << 4,
	WARNED_FEW_BUFFERS = 1 << 5,
};

/* Of the processes whose bytes are less than exact. */
struct caveats {
	uint64_t without_buffers, crowded, windowed;
};

struct engine_allocations {
	struct rbp_allocation_accounting accounting, unsaved;
	struct rbp_pulser *pulser;
	struct rbp_runner runner;
	struct rbp_table files;
	uint64_t hits, buffer_hits; /* in this period */
	struct caveats caveats; /* likewise, of those that have been settled */
	uint32_t warned;
};

struct target_allocations {
	struct rbp_allocator allocator;
	struct rbp_alloc_totals totals;
	struct rbp_refill_pacing refills;
	struct rbp_pulse *pulse;
	bool wants_pulses, has_buffers;
	struct rbp_objects objects;
	struct rbp_buffers buffers;
	struct rbp_bytecode instructions;
	struct rbp_lines lines; /* of the latest observation */
};

static bool is_first_warning(struct rbp_engine *engine, uint32_t warning)
{
	bool first = !(engine->allocations->warned & warning);

	engine->allocations->warned |= warning;
	return first;
}

static void open_allocations(struct rbp_engine *engine)
{
	engine->allocations = rbp_alloc(1, sizeof(*engine->allocations));
	engine->allocations->accounting = rbp_allocation_accounting_new(&engine->accounting);
	engine->allocations->unsaved = engine->allocations->accounting;
	engine->allocations->unsaved.accounting = &engine->unsaved.accounting;
	engine->allocations->pulser = rbp_pulser_new(engine->capture);
	engine->allocations->files = rbp_buffer_files_new();
}

static void give_up(struct rbp_engine *engine, struct target *target, const struct rbp_error *why)
{
	struct target_allocations *own = target->allocations;

	if (own)
		rbp_pulse_release(engine->allocations->pulser, &own->pulse);
	if (is_first_warning(engine, WARNED_NO_PROBE))
		rbp_warn(why->fix, "%s: its allocations are %s", why->cause, own ? "[unsampled]" : "left out");
}

static void give_up_buffers(struct rbp_engine *engine, struct target_allocations *own, const struct rbp_error *why)
{
	own->has_buffers = false;
	rbp_buffers_release(&own->buffers, engine->allocations->pulser);
	if (is_first_warning(engine, WARNED_NO_BUFFERS))
		rbp_warn(why->fix, "%s: its alloc_space lacks buffers over %s", why->cause,
			 rbp_size_text(RBP_MEDIUM_BUFFER).text);
}

/* Allocations were asked for, so they give way to the governor more slowly than waits do, and only so far. */
static double limit_of(const struct rbp_engine *engine)
{
	return engine->options.overhead_percent / 100 / fmin(sqrt(engine->governor.slowdown), MOST_SLOWDOWN);
}

static double buffer_limit_of(const struct rbp_engine *engine, const struct target_allocations *own)
{
	double limit = limit_of(engine);

	return fmin((1 + BUFFER_SHARE) * limit - rbp_pacing_need(&own->refills.pacing, limit), limit);
}

static struct rbp_pace pace_of(const struct rbp_engine *engine, struct target_allocations *own, uint64_t now)
{
	return rbp_refill_pacing_update(&own->refills, &own->allocator, &own->totals, now, limit_of(engine));
}

static void start_pulses(struct rbp_engine *engine, struct target *target)
{
	struct target_allocations *own = target->allocations;
	const struct rbp_binary *binary = target->ruby->binary;

	own->wants_pulses = false;
	own->refills.last = own->totals;
	own->pulse = rbp_pulse_start(
		engine->allocations->pulser, (struct rbp_pulse_key){ target->id, RBP_PULSE_REFILLS }, target->family,
		binary->elf->fd, &binary->refill_sites.sites, pace_of(engine, own, rbp_capture_now(engine->capture)));
	if (own->has_buffers)
		rbp_buffers_start(&own->buffers, engine->capture, engine->allocations->pulser, target->ruby,
				  target->family, buffer_limit_of(engine, own));
}

/* A child has counted on from its parent's figures, and so may its parent have. */
static struct rbp_alloc_totals first_totals(const struct target *target, const struct target *parent,
					    const struct rbp_allocator *allocator)
{
	struct rbp_alloc_totals totals = { 0 };

	if (!target->from_exec)
		rbp_refills_read_counts(target->ruby, allocator, totals.counts);
	if (parent && parent->allocations) {
		struct rbp_alloc_totals parents = parent->allocations->totals;

		rbp_refills_read_counts(parent->ruby, allocator, parents.counts);
		for (int i = 0; i < RBP_SLOT_SIZES; i++)
			totals.counts[i] =
				totals.counts[i] ? RBP_MIN(totals.counts[i], parents.counts[i]) : parents.counts[i];
	}
	return totals;
}

/* Finds the places for the probes. */
static void learn(struct rbp_engine *engine, struct target *target, const struct target_allocations *parents)
{
	struct target_allocations *own = target->allocations;
	struct rbp_error why;

	own->instructions = parents ? rbp_bytecode_copy(&parents->instructions) : rbp_bytecode_learn(target->ruby);
	if (rbp_refills_learn_sites(target->ruby, &own->allocator, &why)) {
		give_up(engine, target, &why);
		return;
	}
	rbp_refills_learn_caches(target->ruby, &own->allocator);
	own->wants_pulses = own->has_buffers = true;
	if (parents && parents->has_buffers)
		own->buffers = rbp_buffers_fork(&parents->buffers, target->id);
	else if (rbp_buffers_learn(&own->buffers, target->id, target->ruby, &engine->allocations->files, &why))
		give_up_buffers(engine, own, &why);
	/* The heap needs these before the first sample, and objects made during the search would be [unsampled]. */
	if (engine->options.memory.heap && !parents && !target->from_exec) {
		rbp_sites_gc(target->ruby);
		rbp_sites_gc_sweep(target->ruby);
	}
}

static void adopt(struct rbp_engine *engine, struct target *target, const struct target *parent)
{
	struct engine_allocations *shared = engine->allocations;
	const struct target_allocations *parents = parent ? parent->allocations : NULL;
	struct rbp_allocator allocator;
	struct rbp_error why;

	if (parents) {
		allocator = parents->allocator;
	} else if (rbp_refills_learn_counters(target->ruby, &allocator, &why)) {
		give_up(engine, target, &why);
		return;
	}
	struct target_allocations *own = target->allocations = rbp_alloc(1, sizeof(*own));

	own->allocator = allocator;
	uint64_t cpu_ns = rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	learn(engine, target, parents);
	/* Hidden from the governor: a lower rate would not make it cheaper. */
	engine->governor.last.cost_ns += rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	struct rbp_alloc_state state = { .totals = first_totals(target, parent, &allocator),
					 .spacing_ns = RBP_SECOND / 100 };

	memcpy(state.refill_counts, state.totals.counts, sizeof(state.refill_counts));
	own->totals = state.totals;
	own->objects =
		(struct rbp_objects){ .engine = engine,
				      .target = target,
				      .allocator = &own->allocator,
				      .runner = &shared->runner,
				      .allocated = rbp_allocated_new(&shared->accounting, target->account, target->pid,
								     allocator.counter_stride, &state.totals) };
	rbp_objects_begin(&own->objects);
	/* Without room, it has no stacks either, which the engine warns of. */
	if (!rbp_capture_alloc_begin(engine->capture, target->id, &state)) {
		own->wants_pulses = false;
		return;
	}
	/* From here on ticks read the counts, with a probe or without. */
	rbp_capture_alloc_set(engine->capture, target->id, &own->allocator);
	if (parent || !own->wants_pulses)
		return;
	start_pulses(engine, target);
	if (target->from_exec || engine->options.discover)
		return;
	rbp_pulse_settle(shared->pulser, own->pulse);
	rbp_buffers_settle(&own->buffers, shared->pulser);
}

static void observe(struct rbp_engine *engine, struct target *target, struct rbp_observation *observation)
{
	struct target_allocations *own = target->allocations;
	bool is_collection = rbp_lines_is_collection(observation->record);

	if (!own || (!is_collection && observation->record->header.kind != RBP_RECORD_ALLOCATION))
		return;
	own->lines = rbp_lines_find(engine, target, &own->instructions, observation);
	if (is_collection)
		observation->stack = rbp_lines_choose(engine->accounting.profile, &own->lines, RBP_ANY_TYPE);
}

static void take_sample(struct rbp_engine *engine, struct target *target, const struct rbp_walk_record *record)
{
	struct target_allocations *own = target->allocations;
	const struct rbp_alloc_sample *sample = rbp_record_sample(record);
	struct rbp_observation observation = rbp_observation_make(engine, target, record, RBP_RUNNING);

	if (sample->kind == RBP_SAMPLE_BUFFER)
		rbp_allocated_buffer(&own->objects.allocated, rbp_account_origin(target->account, &observation),
				     rbp_lines_choose(engine->accounting.profile, &own->lines, RBP_BUFFER_TYPES),
				     sample->weight, sample);
	else
		rbp_objects_take(&own->objects, &observation, &own->lines,
				 rbp_buffers_small_limit(&own->buffers, record->header.time_ns));
}

static void read_buffer_totals(struct rbp_engine *engine, struct target *target)
{
	struct target_allocations *own = target->allocations;
	struct rbp_buffer_totals before[RBP_BUFFER_PULSES];

	memcpy(before, own->buffers.totals, sizeof(before));
	rbp_capture_buffer_totals(engine->capture, target->id, own->buffers.totals);
	for (int kind = 0; kind < RBP_BUFFER_PULSES; kind++) {
		uint64_t hits = own->buffers.totals[kind].hits - before[kind].hits;
		uint64_t lost = own->buffers.totals[kind].lost_bytes - before[kind].lost_bytes;

		engine->allocations->buffer_hits += hits;
		engine->probe_cost_ns += hits * RBP_JUMP_TRAP_NS;
		if (lost)
			rbp_allocated_buffer(&own->objects.allocated, (struct rbp_origin){ 0 }, 0, lost, NULL);
	}
}

/* The counts may have been read here more lately than in the kernel. */
static void read_totals(struct rbp_engine *engine, struct target *target)
{
	struct target_allocations *own = target->allocations;
	struct rbp_alloc_totals before = own->totals;

	rbp_capture_alloc_totals(engine->capture, target->id, &own->totals);
	for (int i = 0; i < RBP_SLOT_SIZES; i++)
		own->totals.counts[i] = RBP_MAX(own->totals.counts[i], before.counts[i]);

	uint64_t hits = rbp_refill_hits(&own->totals) - rbp_refill_hits(&before);
	engine->allocations->hits += hits;
	engine->probe_cost_ns += hits * rbp_refill_trap_ns(&own->allocator);
	read_buffer_totals(engine, target);
}

static bool has_failed(int error, const char *probe, struct target *target, struct rbp_error *why)
{
	if (!error || error == ESRCH)
		return false;
	target->lacks.probes |= error == EMFILE;
	rbp_error_set(why, "`rbperf doctor -p PID` says more", "no %s probe in PID %d (%s)", probe, target->pid,
		      error == EMFILE ? "too many probes at once" : strerror(error));
	return true;
}

static void steer_refills(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct target_allocations *own = target->allocations;
	const struct rbp_alloc_totals *totals = &own->totals;
	struct rbp_error why;

	if (!own->allocator.caches && totals->refills != own->refills.last.refills) {
		rbp_refills_learn_caches(target->ruby, &own->allocator);
		rbp_capture_alloc_set(engine->capture, target->id, &own->allocator);
	}
	if (has_failed(rbp_pulse_steer(engine->allocations->pulser, own->pulse, pace_of(engine, own, now)),
		       "allocation", target, &why)) {
		give_up(engine, target, &why);
	} else if (totals->misses > HITS_TO_JUDGE + totals->refills ||
		   (totals->pages > HITS_TO_JUDGE && !totals->page_objects)) {
		rbp_error_set(&why, "upgrade rbperf", "the allocation probe in PID %d does not see what it should",
			      target->pid);
		give_up(engine, target, &why);
	}
}

static void steer(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct target_allocations *own = target->allocations;
	struct rbp_error why;

	read_totals(engine, target);
	if (own->pulse)
		steer_refills(engine, target, now);
	if (has_failed(rbp_buffers_steer(&own->buffers, engine->capture, engine->allocations->pulser, now,
					 buffer_limit_of(engine, own)),
		       "buffer", target, &why))
		give_up_buffers(engine, own, &why);
}

static void take_record(struct rbp_engine *engine, struct target *target, const struct rbp_record *record)
{
	if (!target->allocations)
		return;
	if (record->kind == RBP_RECORD_ALLOCATION)
		take_sample(engine, target, (const struct rbp_walk_record *)record);
	else if (record->kind == RBP_RECORD_MEMORY)
		rbp_objects_take_birth(&target->allocations->objects, (const struct rbp_birth_record *)record);
	else if (record->kind == RBP_RECORD_REFILLS)
		steer(engine, target, rbp_capture_now(engine->capture));
}

static void poll(struct rbp_engine *engine, struct target *target, uint64_t now)
{
	struct target_allocations *own = target->allocations;

	if (!own)
		return;
	if (own->wants_pulses && now >= target->seen_ns + FORK_DELAY_NS)
		start_pulses(engine, target);
	else if (!own->wants_pulses)
		steer(engine, target, now);
	if (!own->pulse)
		rbp_refills_read_counts(target->ruby, &own->allocator, own->totals.counts);
	rbp_objects_poll(&own->objects, &own->totals, now);
}

static void add_caveats(struct caveats *caveats, const struct target_allocations *own)
{
	caveats->without_buffers += !own->has_buffers || own->wants_pulses;
	caveats->crowded += own->buffers.crowded_ns != 0;
	caveats->windowed += own->buffers.had_windows;
}

static void checkpoint(struct rbp_engine *engine, struct target *target)
{
	struct target_allocations *own = target->allocations;

	if (!own)
		return;
	read_totals(engine, target);
	rbp_refills_read_counts(target->ruby, &own->allocator, own->totals.counts);
	rbp_allocated_checkpoint(&own->objects.allocated, &own->totals, &engine->allocations->unsaved);
}

static void flush(struct rbp_engine *engine, struct target *target)
{
	struct target_allocations *own = target->allocations;

	if (!own)
		return;
	rbp_objects_flush(&own->objects);
	read_totals(engine, target);
	rbp_refills_read_counts(target->ruby, &own->allocator, own->totals.counts);
	rbp_allocated_settle(&own->objects.allocated, &own->totals);
	add_caveats(&engine->allocations->caveats, own);
	own->buffers.had_windows = false;
}

const struct rbp_allocated *rbp_allocations_of(const struct target *target)
{
	return target->allocations ? &target->allocations->objects.allocated : NULL;
}

static void renew(struct rbp_engine *engine, struct target *target, struct rbp_copier *copier)
{
	(void)engine, (void)copier;
	if (target && target->allocations)
		rbp_table_clear(&target->allocations->objects.births.classes);
}

static void drop(struct rbp_engine *engine, struct target *target)
{
	struct target_allocations *own = target->allocations;

	if (!own)
		return;
	rbp_pulse_release(engine->allocations->pulser, &own->pulse);
	rbp_buffers_release(&own->buffers, engine->allocations->pulser);
	rbp_capture_alloc_end(engine->capture, target->id);
	rbp_objects_free(&own->objects);
	rbp_bytecode_clear(&own->instructions);
	rbp_free(&target->allocations);
}

static bool is_notable(const struct rbp_allocation_figures *figures, uint64_t objects)
{
	return objects >= NOTABLE_OBJECTS && (double)objects >= NOTABLE_SHARE * (double)figures->objects;
}

static void warn_of_skew(struct rbp_engine *engine, const struct rbp_allocation_figures *figures)
{
	double error = sqrt(figures->bytes_variance) / fmax((double)figures->bytes, 1);

	if (is_notable(figures, figures->after_gc) && is_first_warning(engine, WARNED_AFTER_GC))
		rbp_warn(
			"trust their number and classes, but not their stacks",
			"%.0f%% of the objects are of classes that were sampled only just after a collection: they are "
			"charged to the site that makes one first",
			100.0 * (double)figures->after_gc / (double)figures->objects);
	if (is_notable(figures, figures->unsampled) && !(engine->allocations->warned & WARNED_NO_PROBE) &&
	    is_first_warning(engine, WARNED_UNSAMPLED))
		rbp_warn("record for longer, or raise --overhead",
			 "%.0f%% of the objects were allocated where no sample fell: they are under [unsampled]",
			 100.0 * (double)figures->unsampled / (double)figures->objects);
	if (error > NOTABLE_ERROR && is_first_warning(engine, WARNED_FEW_BUFFERS))
		rbp_warn("record for longer, or raise --overhead",
			 "a few samples of buffers stand for many: alloc_space may be %.0f%% off", 100 * error);
	if (figures->samples_cut_short && is_first_warning(engine, WARNED_ROWS))
		rbp_warn("record for less time, or pass --no-trace-context",
			 "the table of allocations is full: %s samples have no thread or endpoint, or are [unsampled]",
			 rbp_count_text(figures->samples_cut_short).text);
}

static void describe(const struct rbp_engine *engine, struct rbp_profile *profile)
{
	const struct engine_allocations *own = engine->allocations;
	bool is_checkpoint = profile == engine->unsaved.accounting.sheet;
	const struct rbp_allocation_figures *figures = &own->accounting.figures;
	const struct rbp_allocation_figures *scaled = is_checkpoint ? &own->unsaved.figures : figures;
	struct caveats caveats = own->caveats;

	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (is_checkpoint && entry->target->allocations)
			add_caveats(&caveats, entry->target->allocations);
	const struct {
		const char *key;
		uint64_t value;
	} statistics[] = {
		{ "alloc_samples", figures->samples },
		{ "alloc_probe_hits", own->hits },
		{ "alloc_objects.in_windows", scaled->in_windows },
		{ "alloc_objects.after_gc", scaled->after_gc },
		{ "alloc_objects.first_pages", scaled->first_pages },
		{ "alloc_objects.unknown_class", scaled->unknown_class },
		{ "alloc_buffer_samples", figures->buffer_samples },
		{ "alloc_buffer_probe_hits", own->buffer_hits },
		{ "alloc_space.in_windows", figures->buffer_bytes_in_windows },
		{ "alloc_processes_without_buffers", caveats.without_buffers },
		{ "alloc_crowded_processes", caveats.crowded },
		{ "alloc_windowed_processes", caveats.windowed },
	};

	for (size_t i = 0; i < ARRAY_SIZE(statistics); i++)
		rbp_profile_comment(profile, "#%s=%" PRIu64, statistics[i].key, statistics[i].value);
}

static void report(struct rbp_engine *engine)
{
	struct engine_allocations *own = engine->allocations;

	warn_of_skew(engine, &own->accounting.figures);
	own->hits = own->buffer_hits = 0;
	own->caveats = (struct caveats){ 0 };
	own->accounting.figures = (struct rbp_allocation_figures){ 0 };
}

static void close_allocations(struct rbp_engine *engine)
{
	rbp_watchpoint_wait(&engine->allocations->runner.watchpoint);
	rbp_pulser_free(&engine->allocations->pulser);
	rbp_table_clear(&engine->allocations->files);
	rbp_free(&engine->allocations);
}

const struct feature rbp_allocations_feature = { .open = open_allocations,
						 .adopt = adopt,
						 .record = take_record,
						 .observe = observe,
						 .poll = poll,
						 .flush = flush,
						 .renew = renew,
						 .drop = drop,
						 .checkpoint = checkpoint,
						 .describe = describe,
						 .report = report,
						 .close = close_allocations };
