#include <malloc.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "engine/internal.h"
#include "proc/identity.h"

#define POLL_NS (100 * RBP_MS)
#define MN_POLL_NS (50 * RBP_MS)
#define MAX_POLL_NS RBP_SECOND
#define MIN_BUFFER_BYTES (64 << 10)
#define PROMPT_NICE (-15)
#define OWN_MAPPING_BYTES (16 << 10)
#define CLOCK_STEP_NS (200 * RBP_US) /* the two clocks otherwise run exactly together */
#define STORM_SCALE 512
#define NOTABLE_SLOWDOWN 5 /* of waits, whose rate adapts anyway; long ones are all seen at any rate */
#define LONG_OFFCPU_NS (20 * RBP_MS)

static void on_walk(struct rbp_engine *engine, const struct rbp_walk_record *record)
{
	struct target *target = rbp_target_get(engine, record->header.target);

	/* Only a forked Ruby whose announcement was lost is walked before it is recognised. */
	if (!target->ruby && target->retry_ns)
		rbp_targets_recognise(engine, rbp_capture_now(engine->capture));
	if (!target->ruby)
		return;
	struct rbp_observation observation = rbp_observation_make(
		engine, target, record,
		record->header.kind == RBP_RECORD_OFFCPU_START ? record->offcpu.state : RBP_RUNNING);

	if (record->header.kind == RBP_RECORD_TICK) {
		engine->first_tick_ns = engine->first_tick_ns ? engine->first_tick_ns : record->header.time_ns;
		rbp_fork_ticked(engine, target, &observation);
		rbp_account_tick(target->account, &observation);
	} else if (record->header.kind == RBP_RECORD_GC) {
		rbp_account_collection(target->account, &observation);
	} else if (observation.incomplete) {
		/* As if it had not been walked: a sweep reads it if it is long. */
		engine->thread_table_reads_due = 2;
	} else {
		engine->walked_offcpu++;
		rbp_account_offcpu_start(target->account, &observation, false);
	}
}

static void on_record(void *context, const struct rbp_record *record)
{
	struct rbp_engine *engine = context;

	engine->records++;
	engine->wait_records += record->kind == RBP_RECORD_OFFCPU_START;
	if (record->kind == RBP_RECORD_TARGET) {
		rbp_target_announced(engine, (const struct rbp_target_record *)record);
	} else if (record->kind == RBP_RECORD_THREAD_END) {
		rbp_target_thread_ended(engine, &((const struct rbp_thread_record *)record)->thread, record->time_ns);
	} else if (record->kind == RBP_RECORD_CODE && record->target) {
		rbp_target_code_changed(engine, record->target);
	} else if (record->kind == RBP_RECORD_CODE) {
		rbp_discovery_code_changed(engine, (int)record->tid);
	} else if (record->kind == RBP_RECORD_OFFCPU_END) {
		struct rbp_account *account = rbp_target_get(engine, record->target)->account;

		if (account)
			rbp_account_offcpu_end(account, (const struct rbp_offcpu_record *)record);
	} else if (record->kind <= RBP_RECORD_GC) {
		on_walk(engine, (const struct rbp_walk_record *)record);
	} else {
		struct target *target = rbp_target_get(engine, record->target);

		EACH_FEATURE(engine, record, target, record);
	}
}

static struct rbp_rates rates_of(const struct rbp_engine *engine)
{
	double slowdown = engine->governor.wait_slowdown, asked_ns = (double)RBP_SECOND / engine->options.frequency_hz;
	uint64_t interval_ns = (uint64_t)(asked_ns * slowdown);

	/* A timeline wants every span, for as long as that is affordable. */
	return (struct rbp_rates){ RBP_MIN((uint64_t)(asked_ns * engine->governor.tick_slowdown), RBP_SECOND),
				   engine->options.timeline ? interval_ns - (uint64_t)asked_ns : interval_ns,
				   (uint16_t)fmin(STORM_SCALE * slowdown, UINT16_MAX) };
}

/* Room for a second of typical stacks from every CPU, within bounds. */
static uint32_t buffer_bytes_of(const struct rbp_engine_options *options)
{
	uint64_t wanted = options->buffer_bytes;
	uint32_t bytes = MIN_BUFFER_BYTES;

	/* With --native a sample has a copy of the machine's stack, and a quarter of a second must do. */
	uint64_t share = options->native.enabled ? 8192 : 4096, least = options->native.enabled ? 8 << 20 : 2 << 20;

	if (!wanted)
		wanted = RBP_MIN(RBP_MAX(share * options->frequency_hz * get_nprocs(), least), 8 * least);
	while (bytes < wanted || bytes < 2 * sizeof(struct rbp_frame) * options->max_frames)
		bytes *= 2;
	return bytes;
}

/*
 * A name must be read before its code is collected, also on a host with no core to spare. The cost limit keeps what
 * this takes from others small. A priority that the user chose is left alone.
 */
static void set_prompt(struct rbp_engine *engine, bool prompt)
{
	if (prompt ? getpriority(PRIO_PROCESS, 0) == 0 : engine->prompt)
		engine->prompt = !setpriority(PRIO_PROCESS, 0, prompt ? PROMPT_NICE : 0) && prompt;
}

static void open_features(struct rbp_engine *engine)
{
	RBP_VEC_PUSH(&engine->features, &rbp_shares_feature);
	RBP_VEC_PUSH(&engine->features, &rbp_context_feature);
	if (engine->options.native.enabled)
		RBP_VEC_PUSH(&engine->features, &rbp_native_feature);
	if (engine->options.memory.alloc)
		RBP_VEC_PUSH(&engine->features, &rbp_allocations_feature);
	if (engine->options.memory.heap)
		RBP_VEC_PUSH(&engine->features, &rbp_heap_feature);
	EACH_FEATURE(engine, open);
}

int rbp_engine_new(const struct rbp_engine_options *options, struct rbp_binaries *binaries, struct rbp_engine **out,
		   struct rbp_error *err)
{
	RBP_CLEANUP(rbp_engine_free) struct rbp_engine *engine = rbp_alloc(1, sizeof(*engine));
	uint64_t long_offcpu_ns =
		options->timeline ? RBP_MIN(options->gvl_threshold_ns, LONG_OFFCPU_NS) : LONG_OFFCPU_NS;
	struct rbp_capture_options capture = { .max_frames = options->max_frames,
					       .buffer_bytes = buffer_bytes_of(options),
					       .long_offcpu_ns = long_offcpu_ns,
					       .follow_children = options->children,
					       .discover = options->discover,
					       .native = options->native.enabled,
					       .alloc = options->memory.alloc,
					       .heap = options->memory.heap,
					       .on_record = on_record,
					       .context = engine };

	engine->options = *options;
	engine->binaries = binaries;
	engine->created_ns = rbp_now_ns();
	engine->targets = RBP_TABLE(struct target_entry, id);
	engine->processes = rbp_statistics_new();
	engine->governor = rbp_governor_new(0, (struct rbp_usage){ 0 });
	engine->lowest_hz = options->frequency_hz;
	engine->accounting = (struct rbp_accounting){ .profile = rbp_accounting_new_profile(),
						      .timeline = options->timeline,
						      .tick_ns = RBP_SECOND / options->frequency_hz,
						      .gvl_threshold_ns = options->gvl_threshold_ns,
						      .long_offcpu_ns = long_offcpu_ns };
	/* Each thread has a table that doubles. On the heap, every doubling would leave a hole that stays resident. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);

	int ret = rbp_capture_new(&capture, rates_of(engine), &engine->capture, err);
	if (ret)
		return ret;
	engine->resolver.profile = engine->accounting.profile;
	engine->resolver.known = rbp_capture_known(engine->capture);
	engine->reader = rbp_reader_new(options->max_frames, engine->resolver.known);
	engine->prober = options->probes ? rbp_prober_new(engine->capture) : NULL;
	open_features(engine);
	if (options->checkpoints)
		rbp_checkpoints_open(engine);
	*out = RBP_TAKE(engine);
	return 0;
}

void rbp_engine_free(struct rbp_engine **pointer)
{
	struct rbp_engine *engine = *pointer;

	if (!engine)
		return;
	rbp_targets_reap(engine, UINT64_MAX);
	rbp_prober_free(&engine->prober);
	EACH_FEATURE(engine, close);
	RBP_VEC_FREE(&engine->features);
	rbp_capture_free(&engine->capture);
	rbp_reader_free(&engine->reader);
	rbp_resolver_free(&engine->resolver);
	rbp_checkpoints_close(engine);
	rbp_profile_free(&engine->accounting.profile);
	rbp_table_clear(&engine->targets);
	rbp_table_clear(&engine->processes);
	rbp_table_clear(&engine->loaders);
	RBP_VEC_FREE(&engine->roots);
	RBP_VEC_FREE(&engine->thread_table.keys);
	RBP_VEC_FREE(&engine->thread_table.threads);
	RBP_VEC_FREE(&engine->totals.threads);
	rbp_free(pointer);
}

static struct rbp_usage usage_of(const struct rbp_engine *engine)
{
	uint64_t own_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - engine->start_cpu_ns;

	return (struct rbp_usage){ .now_ns = rbp_capture_now(engine->capture),
				   .cost_ns = own_ns + engine->counters.bpf_ns + engine->probe_cost_ns,
				   .target_cpu_ns = engine->accounting.cpu_ns,
				   .records_ns = engine->drain_ns + engine->counters.bpf_ns,
				   .records = engine->records,
				   .ticks = engine->accounting.ticks,
				   .waits = engine->wait_records };
}

/* Read anew at each step, so that timestamps follow a clock that is set during the recording. */
static void read_wall_clock(struct rbp_engine *engine)
{
	for (int attempt = 0; attempt < 8; attempt++) {
		uint64_t before = rbp_capture_now(engine->capture), wall = rbp_clock_ns(CLOCK_REALTIME);
		int64_t offset = (int64_t)(wall - before);

		/* Being preempted between the two clocks must not pass for a step. */
		if (rbp_capture_now(engine->capture) - before > CLOCK_STEP_NS / 2 &&
		    (attempt < 7 || engine->accounting.wall_offset_ns))
			continue;
		if (llabs(offset - engine->accounting.wall_offset_ns) > (int64_t)CLOCK_STEP_NS)
			engine->accounting.wall_offset_ns = offset;
		return;
	}
}

static void drop_missing_roots(struct rbp_engine *engine)
{
	for (size_t i = engine->roots.count; i--;) {
		bool found = false;

		RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
			found |= entry->target->pid == engine->roots.items[i];
		if (!found)
			engine->roots.items[i] = engine->roots.items[--engine->roots.count];
	}
}

static int follow(struct rbp_engine *engine, const int *pids, size_t count, struct rbp_error *err)
{
	uint64_t before_ns = rbp_now_ns();
	int ret = rbp_capture_follow(engine->capture, pids, count, err);

	if (ret)
		return ret;
	int64_t skew_ns = (int64_t)(rbp_capture_now(engine->capture) - rbp_now_ns());
	engine->created_ns += skew_ns;
	engine->started_ns = engine->period.start_ns = engine->polled_ns = before_ns + skew_ns;
	read_wall_clock(engine);
	engine->accounting.profile->period = (int64_t)(RBP_SECOND / engine->options.frequency_hz);
	engine->accounting.profile->start_ns = (int64_t)engine->started_ns + engine->accounting.wall_offset_ns;
	for (size_t i = 0; i < count && !engine->options.discover; i++)
		RBP_VEC_PUSH(&engine->roots, pids[i]);

	engine->scope = engine->options.discover ? 0 : rbp_identity_of_family(pids, count, engine->options.children);
	set_prompt(engine, true);
	rbp_capture_follow_freezer(engine->capture);
	rbp_poll_threads(engine, 0);
	drop_missing_roots(engine);
	rbp_targets_recognise(engine, rbp_capture_now(engine->capture));
	if (engine->prober)
		rbp_prober_wait(engine->prober);
	/* Naming the sleepers is part of starting up: they may soon wake, and a lower rate would not cheapen it. */
	if (engine->options.discover)
		rbp_engine_poll(engine, engine->accounting.long_offcpu_ns);
	else
		rbp_poll_threads(engine, 0);
	engine->start_cpu_ns = engine->period.own_cpu_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	engine->governor = rbp_governor_new(engine->options.overhead_percent / 100, usage_of(engine));
	return 0;
}

int rbp_engine_start(struct rbp_engine *engine, const int *pids, size_t count, struct rbp_error *err)
{
	rbp_pids found = { 0 };

	if (!engine->options.discover)
		return follow(engine, pids, count, err);
	int ret = rbp_discovery_start(engine, &found, err);

	if (!ret)
		ret = follow(engine, found.items, found.count, err);
	RBP_VEC_FREE(&found);
	return ret;
}

int rbp_engine_fd(const struct rbp_engine *engine)
{
	return rbp_capture_fd(engine->capture);
}

static uint32_t frequency_of(const struct rbp_engine *engine)
{
	return (uint32_t)lround((double)RBP_SECOND / (double)rates_of(engine).tick_ns);
}

static void govern(struct rbp_engine *engine)
{
	if (!rbp_governor_update(&engine->governor, usage_of(engine)))
		return;
	rbp_capture_set_rates(engine->capture, rates_of(engine));
	engine->accounting.tick_ns = rates_of(engine).tick_ns;
	rbp_debug("the cost limit now slows ticks %.1f times, waits %.1f times, and the rest %.1f times",
		  engine->governor.tick_slowdown, engine->governor.wait_slowdown, engine->governor.slowdown);
	engine->lowest_hz = RBP_MIN(engine->lowest_hz, frequency_of(engine));
	if (engine->governor.slowdown >= RBP_MAX_SLOWDOWN && first_warning(engine, WARNED_FLOOR))
		rbp_warn("raise --overhead, or record fewer processes",
			 "the overhead limit of %g%% cannot be held even at the lowest rate",
			 engine->options.overhead_percent);
	if (frequency_of(engine) < engine->options.frequency_hz && first_warning(engine, WARNED_OVERHEAD))
		rbp_warn("raise --overhead to keep the rate; totals are right either way",
			 "lowered the rate from %u to %u Hz to hold the overhead limit of %g%%",
			 engine->options.frequency_hz, frequency_of(engine), engine->options.overhead_percent);
	else if (engine->governor.slowdown >= NOTABLE_SLOWDOWN && !(engine->warned >> WARNED_OVERHEAD & 1) &&
		 first_warning(engine, WARNED_WALKS))
		rbp_warn("raise --overhead to keep the rate; totals are right either way",
			 "lowered the rate at which waits%s are sampled to hold the overhead limit of %g%%",
			 engine->options.memory.alloc ? " and allocations" : "", engine->options.overhead_percent);
}

/* Sweeps get rarer with the ticks, whether the cost limit or the user has lowered the rate. */
static double poll_stretch(const struct rbp_engine *engine)
{
	return sqrt(engine->governor.slowdown *
		    fmax((double)rbp_engine_defaults.frequency_hz / engine->options.frequency_hz, 1));
}

void rbp_engine_poll(struct rbp_engine *engine, uint64_t least_ns)
{
	struct rbp_counters before = engine->counters, *counters = &engine->counters;
	uint64_t now = rbp_capture_now(engine->capture), interval_ns = POLL_NS;

	/* The kernel's table is read only while it can have something that no record has told. */
	*counters = rbp_capture_counters(engine->capture);
	if (counters->unwalked_offcpu != before.unwalked_offcpu || counters->storm_offcpu != before.storm_offcpu ||
	    counters->lost_records != before.lost_records || !least_ns)
		engine->thread_table_reads_due = 2;
	rbp_probes_charge(engine, counters->probe_hits - before.probe_hits, now - engine->polled_ns);
	if (engine->thread_table_reads_due) {
		engine->thread_table_reads_due--;
		rbp_poll_threads(engine, least_ns);
	}
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets) {
		struct target *target = entry->target;

		if (!target->account || target->ended_ns)
			continue;
		rbp_poll_fibers(engine, target, now);
		rbp_account_poll(target->account, now);
		rbp_poll_parked(engine, target, now);
		rbp_probes_update(engine, target, now);
		EACH_FEATURE(engine, poll, target, now);
		/* A look at every process is worth it only when the hits cost as much. */
		if (counters->probe_hits - before.probe_hits >= engine->targets.count)
			rbp_probes_limit(engine, target, now, now - engine->polled_ns);
		interval_ns = target->has_mn ? MN_POLL_NS : interval_ns;
	}
	if (engine->options.discover)
		rbp_discovery_poll(engine, now);
	/* Targets that ended before the last sweep have had a census since, if anything was lost. */
	rbp_targets_reap(engine, engine->polled_ns);
	engine->polled_ns = now;
	interval_ns = RBP_MIN((uint64_t)((double)interval_ns * poll_stretch(engine)), MAX_POLL_NS);
	engine->next_poll_ns = now + rbp_capture_vary(engine->capture, interval_ns);
}

uint64_t rbp_engine_step(struct rbp_engine *engine)
{
	uint64_t start = rbp_capture_now(engine->capture);

	read_wall_clock(engine);
	rbp_capture_drain(engine->capture);
	uint64_t now = rbp_capture_now(engine->capture);

	engine->drain_ns += now - start;
	rbp_capture_follow_freezer(engine->capture);
	if (now >= engine->next_retry_ns)
		rbp_targets_recognise(engine, now);
	if (now >= engine->next_poll_ns) {
		rbp_engine_poll(engine, engine->accounting.long_offcpu_ns);
		govern(engine);
	}
	return rbp_excess(RBP_MIN(engine->next_poll_ns, engine->next_retry_ns), rbp_capture_now(engine->capture));
}

struct rbp_engine_status rbp_engine_status(const struct rbp_engine *engine)
{
	struct rbp_usage usage = usage_of(engine);
	struct rbp_engine_status status = { .elapsed_ns = usage.now_ns - engine->started_ns,
					    .ticks = engine->accounting.ticks,
					    .lost_records = engine->counters.lost_records,
					    .frequency_hz = frequency_of(engine) };

	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		status.processes += entry->target->ruby && !entry->target->ended_ns;
	status.cost_percent = 100.0 * (double)usage.cost_ns / (double)RBP_MAX(status.elapsed_ns, 1);
	return status;
}

bool rbp_engine_is_over(const struct rbp_engine *engine)
{
	if (engine->roots.count || engine->options.discover)
		return false;
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets)
		if (!entry->target->ended_ns && (entry->target->ruby || entry->target->retry_ns))
			return false;
	return true;
}

void rbp_engine_note_gc(struct rbp_engine *engine)
{
	RBP_TABLE_EACH(struct target_entry, entry, &engine->targets) {
		struct target *target = entry->target;
		struct rbp_gc gc =
			target->account && !target->ended_ns ? rbp_ruby_gc(target->ruby) : (struct rbp_gc){ 0 };

		if (gc.flags)
			rbp_account_note_gc(target->account, &gc);
	}
}

struct rbp_profile *rbp_engine_finish(struct rbp_engine *engine)
{
	/* With the totals frozen, a thread that runs again could change its stack unnoticed. */
	rbp_capture_drain(engine->capture);
	rbp_engine_poll(engine, 0);
	uint64_t end_ns = rbp_capture_stop(engine->capture);

	rbp_engine_note_gc(engine);
	rbp_capture_drain(engine->capture);
	set_prompt(engine, false);
	rbp_capture_thread_table(engine->capture, &engine->thread_table);
	RBP_VEC_EACH(thread, &engine->thread_table.threads)
		if (thread->target)
			rbp_target_thread_ended(engine, thread,
						thread->flags & RBP_THREAD_ENDED ? thread->since_ns : end_ns);
	rbp_targets_reap(engine, UINT64_MAX);
	engine->counters = rbp_capture_counters(engine->capture);
	if (!engine->options.discover && engine->period.start_ns == engine->started_ns)
		rbp_statistics_warn_if_empty(engine);
	rbp_statistics_write(engine, end_ns);
	return RBP_TAKE(engine->accounting.profile);
}
