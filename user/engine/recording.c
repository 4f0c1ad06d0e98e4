/* A recording from its start to its end, and the step that its caller repeats in between. */
#include <malloc.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "engine/checkpoints.h"
#include "engine/cost.h"
#include "engine/discovery.h"
#include "engine/engine.h"
#include "engine/features.h"
#include "engine/poll.h"
#include "engine/recognition.h"
#include "engine/records.h"
#include "engine/sleepers.h"
#include "engine/statistics.h"
#include "engine/targets.h"
#include "engine/totals.h"
#include "proc/stable_ids.h"

#define MIN_BUFFER_BYTES (64 << 10)
#define HIGH_NICE (-15)
#define OWN_MAPPING_BYTES (16 << 10)
#define CLOCK_STEP_NS (200 * RBP_US) /* the two clocks otherwise run exactly together */
#define LONG_OFFCPU_NS (20 * RBP_MS)

/* Room for a second of typical stacks from every CPU, within bounds. */
static uint32_t buffer_bytes_of(const struct rbp_engine_options *options, const struct rbp_needs *needs)
{
	uint64_t wanted = options->buffer_bytes;
	uint32_t bytes = MIN_BUFFER_BYTES;
	uint64_t share = needs->ring_bytes_per_tick, least = needs->least_ring_bytes;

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
static void set_priority(struct rbp_engine *engine, bool high)
{
	if (high ? getpriority(PRIO_PROCESS, 0) == 0 : engine->has_priority)
		engine->has_priority = !setpriority(PRIO_PROCESS, 0, high ? HIGH_NICE : 0) && high;
}

static struct rbp_needs needs_of(const struct rbp_engine_options *options)
{
	struct rbp_needs needs = { .ring_bytes_per_tick = 4096, .least_ring_bytes = 2 << 20 };

	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		if (rbp_features[id]->ask)
			rbp_features[id]->ask(options, &needs);
	return needs;
}

static void on_prepare(void *context, struct rbperf_bpf *bpf)
{
	const struct rbp_engine *engine = context;

	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		if (rbp_features[id]->prepare)
			rbp_features[id]->prepare(&engine->options, bpf);
}

static void on_record(void *engine, const struct rbp_record *record)
{
	rbp_engine_take_record(engine, record);
}

static void on_code(void *context, const struct rbp_code *code, uint8_t tags[RBP_FEATURE_COUNT])
{
	const struct rbp_engine *engine = context;

	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		if (engine->features[id] && rbp_features[id]->tag)
			tags[id] = rbp_features[id]->tag(engine->features[id], code);
}

static int open_capture(struct rbp_engine *engine, struct rbp_error *err)
{
	const struct rbp_engine_options *options = &engine->options;
	struct rbp_capture_options capture = { .max_frames = options->max_frames,
					       .buffer_bytes = buffer_bytes_of(options, &engine->needs),
					       .long_offcpu_ns = engine->accounting.long_offcpu_ns,
					       .follow_children = options->children,
					       .discover = options->discover,
					       .walk_every_collection = engine->needs.every_collection,
					       .prepare = on_prepare,
					       .on_record = on_record,
					       .context = engine };

	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		capture.checks[id] = rbp_features[id]->checks;
	return rbp_capture_new(&capture, rbp_cost_rates(engine), &engine->capture, err);
}

int rbp_engine_new(const struct rbp_engine_options *options, struct rbp_binaries *binaries, struct rbp_engine **out,
		   struct rbp_error *err)
{
	RBP_CLEANUP(rbp_engine_free) struct rbp_engine *engine = rbp_alloc(1, sizeof(*engine));

	*engine = (struct rbp_engine){
		.options = *options,
		.timing = rbp_timing_for(options),
		.needs = needs_of(options),
		.binaries = binaries,
		.accounting = { .profile = rbp_accounting_new_profile(),
				.timeline = options->timeline,
				.tick_ns = RBP_SECOND / options->frequency_hz,
				.gvl_threshold_ns = options->gvl_threshold_ns,
				.long_offcpu_ns = options->timeline ? RBP_MIN(options->gvl_threshold_ns, LONG_OFFCPU_NS)
								    : LONG_OFFCPU_NS },
		.targets = RBP_TABLE(struct target_entry, id),
		.created_ns = rbp_now_ns(),
		.cost.governor = rbp_governor_new(0, (struct rbp_usage){ 0 }),
		.period = { .processes = rbp_statistics_new(), .lowest_hz = options->frequency_hz },
	};
	/* Each thread has a table that doubles. On the heap, every doubling would leave a hole that stays resident. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);

	int ret = open_capture(engine, err);
	if (ret)
		return ret;
	engine->resolver = (struct rbp_resolver){ .profile = engine->accounting.profile,
						  .known = rbp_capture_known(engine->capture),
						  .tag = on_code,
						  .tag_context = engine };
	engine->reader = rbp_reader_new(options->max_frames, engine->resolver.known);
	engine->prober = options->probes ? rbp_prober_new(engine->capture) : NULL;
	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		engine->features[id] = rbp_features[id]->open(engine);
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
	rbp_discovery_free(engine);
	rbp_capture_free(&engine->capture);
	rbp_reader_free(&engine->reader);
	rbp_resolver_free(&engine->resolver);
	rbp_checkpoints_close(engine);
	rbp_profile_free(&engine->accounting.profile);
	rbp_table_clear(&engine->targets);
	rbp_table_clear(&engine->period.processes);
	RBP_VEC_FREE(&engine->warned.probes);
	RBP_VEC_FREE(&engine->roots);
	RBP_VEC_FREE(&engine->poll.threads.keys);
	RBP_VEC_FREE(&engine->poll.threads.threads);
	RBP_VEC_FREE(&engine->period.totals.threads);
	rbp_free(pointer);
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

		EACH_TARGET(target, engine)
			found |= target->base.pid == engine->roots.items[i];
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
	engine->started_ns = engine->period.start_ns = engine->poll.last_ns = before_ns + skew_ns;
	read_wall_clock(engine);
	engine->accounting.profile->period = (int64_t)(RBP_SECOND / engine->options.frequency_hz);
	engine->accounting.profile->start_ns = (int64_t)engine->started_ns + engine->accounting.wall_offset_ns;
	for (size_t i = 0; i < count && !engine->options.discover; i++)
		RBP_VEC_PUSH(&engine->roots, pids[i]);

	engine->scope = engine->options.discover ? 0 : rbp_stable_id_of_family(pids, count, engine->options.children);
	set_priority(engine, true);
	rbp_capture_follow_freezer(engine->capture);
	rbp_sleepers_poll(engine, 0);
	drop_missing_roots(engine);
	rbp_recognition_look(engine, rbp_capture_now(engine->capture));
	if (engine->prober)
		rbp_prober_wait(engine->prober);
	/* Naming the sleepers is part of starting up: they may soon wake, and a lower rate would not cheapen it. */
	if (engine->options.discover)
		rbp_engine_poll(engine, engine->accounting.long_offcpu_ns);
	else
		rbp_sleepers_poll(engine, 0);
	engine->cost.start_cpu_ns = engine->period.own_cpu_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	engine->cost.governor = rbp_governor_new(engine->options.overhead_percent / 100, rbp_cost_usage(engine));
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

uint64_t rbp_engine_step(struct rbp_engine *engine)
{
	uint64_t start = rbp_capture_now(engine->capture);

	read_wall_clock(engine);
	rbp_capture_drain(engine->capture);
	uint64_t now = rbp_capture_now(engine->capture);

	engine->cost.drain_ns += now - start;
	rbp_capture_follow_freezer(engine->capture);
	if (now >= engine->next_look_ns)
		rbp_recognition_look(engine, now);
	if (now >= engine->poll.next_ns) {
		rbp_engine_poll(engine, engine->accounting.long_offcpu_ns);
		rbp_cost_govern(engine);
	}
	return rbp_excess(RBP_MIN(engine->poll.next_ns, engine->next_look_ns), rbp_capture_now(engine->capture));
}

struct rbp_engine_status rbp_engine_status(const struct rbp_engine *engine)
{
	struct rbp_usage usage = rbp_cost_usage(engine);
	struct rbp_engine_status status = { .elapsed_ns = usage.now_ns - engine->started_ns,
					    .ticks = engine->accounting.ticks,
					    .lost_records = engine->poll.counters.lost_records,
					    .frequency_hz = rbp_cost_frequency(engine) };

	EACH_TARGET(target, engine)
		status.processes += is_live_ruby(target);
	status.cost_percent = 100.0 * (double)usage.cost_ns / (double)RBP_MAX(status.elapsed_ns, 1);
	return status;
}

bool rbp_engine_is_over(const struct rbp_engine *engine)
{
	if (engine->roots.count || engine->options.discover)
		return false;
	EACH_TARGET(target, engine)
		if (!target->base.ended_ns && (target->base.ruby || target->look.next_ns))
			return false;
	return true;
}

struct rbp_profile *rbp_engine_finish(struct rbp_engine *engine)
{
	/* With the totals frozen, a thread that runs again could change its stack unnoticed. */
	rbp_capture_drain(engine->capture);
	rbp_engine_poll(engine, 0);
	uint64_t end_ns = rbp_capture_stop(engine->capture);

	rbp_totals_note_gc(engine);
	rbp_capture_drain(engine->capture);
	set_priority(engine, false);
	rbp_capture_thread_table(engine->capture, &engine->poll.threads);
	RBP_VEC_EACH(thread, &engine->poll.threads.threads)
		if (thread->target)
			rbp_target_thread_ended(engine, thread,
						thread->flags & RBP_THREAD_ENDED ? thread->since_ns : end_ns);
	rbp_targets_reap(engine, UINT64_MAX);
	engine->poll.counters = rbp_capture_counters(engine->capture);
	if (!engine->options.discover && engine->period.start_ns == engine->started_ns)
		rbp_statistics_warn_if_empty(engine);
	rbp_statistics_write(engine, end_ns);
	return RBP_TAKE(engine->accounting.profile);
}
