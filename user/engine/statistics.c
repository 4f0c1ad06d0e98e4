#include "engine/statistics.h"

#include <inttypes.h>
#include <time.h>

#include "base/units.h"
#include "engine/cost.h"
#include "engine/features.h"
#include "engine/probes.h"
#include "engine/shares.h"
#include "proc/stable_ids.h"
#include "profile/parts.h"
#include "profile/statistics.h"
#include "ruby/layout/version.h"
#include "ruby/vm/sites.h"

/* A server that forks for each request would otherwise have more statistics than samples. */
#define MAX_PROCESSES_LISTED 1000
#define NOTABLE_STORM_NS (100 * RBP_MS)

/* Of all the Ruby programs that ran under one PID. */
struct process {
	int pid;
	uint32_t version;
	uint64_t instance;
	bool launched;
	enum rbp_measuring_method gvl_method, gc_method; /* the weakest of its programs; 0 before the first */
	struct rbp_account_summary sums;
};

struct rbp_table rbp_statistics_new(void)
{
	return RBP_TABLE(struct process, pid);
}

static enum rbp_measuring_method gvl_method(const struct target *target, bool mn_threads)
{
	if (!(target->base.ruby->vm.flags & RBP_VM_STATES))
		return RBP_METHOD_NONE;
	if (!rbp_sites_handoff_needed(target->base.ruby))
		return RBP_METHOD_SCHEDULER;
	return rbp_probes_have_had(target, &rbp_gvl_probe) && !rbp_probes_have_backed_off(target, &rbp_gvl_probe) &&
			       !mn_threads
		       ? RBP_METHOD_SCHEDULER_AND_UPROBE
		       : RBP_METHOD_LOWER_BOUND;
}

static enum rbp_measuring_method gc_method(const struct target *target)
{
	if (!rbp_probes_have_had(target, &rbp_gc_probe))
		return RBP_METHOD_COUNTED;
	return target->base.ruby->binary->gc_sites.usdt ? RBP_METHOD_USDT : RBP_METHOD_UPROBE;
}

static enum rbp_measuring_method weaker(enum rbp_measuring_method so_far, enum rbp_measuring_method next)
{
	return so_far ? RBP_MIN(so_far, next) : next;
}

static void add_target(struct process *process, const struct target *target, const struct rbp_account_summary *summary)
{
	struct rbp_account_summary *sums = &process->sums;

	process->instance = target->instance;
	process->version = target->base.ruby->binary->version;
	process->gvl_method = weaker(process->gvl_method, gvl_method(target, summary->mn_threads));
	process->launched |= target->launched;
	process->gc_method = weaker(process->gc_method, gc_method(target));
	sums->gvl_wait_ns += summary->gvl_wait_ns;
	for (int i = 0; i < RBP_WAIT_BUCKETS; i++)
		sums->gvl_waits[i] += summary->gvl_waits[i];
	sums->gc_scaled = summary->gc_ns ? summary->gc_scaled && (sums->gc_scaled || !sums->gc_ns) : sums->gc_scaled;
	sums->gc_ns += summary->gc_ns;
	sums->gc_minor += summary->gc_minor;
	sums->gc_major += summary->gc_major;
	sums->storm_ns += summary->storm_ns;
	sums->mn_threads |= summary->mn_threads;
}

void rbp_statistics_add(struct rbp_engine *engine, const struct target *target,
			const struct rbp_account_summary *summary)
{
	add_target(rbp_table_get(&engine->period.processes, &target->base.pid, NULL), target, summary);
	engine->period.counts.pooled_threads += summary->pooled_threads;
	if (!engine->prober && rbp_sites_handoff_needed(target->base.ruby) &&
	    rbp_probes_is_first_warning(engine, &rbp_gvl_probe))
		rbp_info("With --no-probes, GVL wait on Ruby 3.3 and later is a lower bound.");
	if (summary->mn_threads && rbp_is_first_time(&engine->warned.mn))
		rbp_info("PID %d has M:N threads: their waits come from periodic looks, and their GVL wait is a "
			 "lower bound.",
			 target->base.pid);
	bool has_backed_off = rbp_probes_have_backed_off(target, &rbp_gvl_probe);

	if ((summary->storm_ns >= NOTABLE_STORM_NS || has_backed_off) && rbp_is_first_time(&engine->warned.storm))
		rbp_warn(NULL, "threads of PID %d switch so often that only a share of their waits was classified%s",
			 target->base.pid, has_backed_off ? ", and its GVL wait is a lower bound" : "");
}

void rbp_statistics_add_unsaved(struct rbp_engine *engine, const struct target *target,
				const struct rbp_account_summary *summary)
{
	add_target(rbp_table_get(&engine->unsaved.processes, &target->base.pid, NULL), target, summary);
	engine->unsaved.pooled_threads += summary->pooled_threads;
}

static void write_process(struct rbp_profile *profile, const struct process *process)
{
	const struct rbp_account_summary *sums = &process->sums;
	RBP_CLEANUP(rbp_free) char *instance = rbp_format("%016" PRIx64, process->instance);
	uint64_t wait_count = 0;
	int pid = process->pid;

	for (int i = 0; i < RBP_WAIT_BUCKETS; i++)
		wait_count += sums->gvl_waits[i];
	rbp_stat_put_text(profile, pid, RBP_STAT_PROCESS_INSTANCE, instance);
	rbp_stat_put_text(profile, pid, RBP_STAT_PROCESS_RUBY, rbp_version_text(process->version).text);
	if (process->launched)
		rbp_stat_put(profile, pid, RBP_STAT_PROCESS_LAUNCHED, 1);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GVL_METHOD, process->gvl_method);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GVL_WAIT_NS, sums->gvl_wait_ns);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GVL_WAITS, wait_count);
	rbp_stat_put_waits(profile, pid, sums->gvl_waits);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_PARTLY_CLASSIFIED_NS, sums->storm_ns);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_MN_THREADS, sums->mn_threads);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GC_METHOD, process->gc_method);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GC_MINOR, sums->gc_minor);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GC_MAJOR, sums->gc_major);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GC_NS, sums->gc_ns);
	rbp_stat_put(profile, pid, RBP_STAT_PROCESS_GC_TIME_SOURCE,
		     sums->gc_scaled ? RBP_METHOD_COUNTER : RBP_METHOD_TICKS);
}

void rbp_statistics_write_target(struct rbp_profile *profile, const struct target *target,
				 const struct rbp_account_summary *summary)
{
	struct process process = { .pid = target->base.pid };

	add_target(&process, target, summary);
	write_process(profile, &process);
	rbp_stat_set(profile, RBP_STAT_GVL_WAIT_NS, summary->gvl_wait_ns);
}

static void warn_of_losses(struct rbp_engine *engine)
{
	if (engine->poll.counters.lost_records && rbp_is_first_time(&engine->warned.lost))
		rbp_warn("lower -F, or raise --buffer",
			 "lost %s records because the ring buffer was full; their time is under [lost]",
			 rbp_count_text(engine->poll.counters.lost_records).text);
	if (engine->poll.counters.malformed_records && rbp_is_first_time(&engine->warned.malformed))
		rbp_warn("report this as a fault in rbperf, with the output of `rbperf doctor`",
			 "left out %s records because the kernel sent malformed ones",
			 rbp_count_text(engine->poll.counters.malformed_records).text);
	if (engine->poll.counters.untracked_threads && rbp_is_first_time(&engine->warned.untracked))
		rbp_warn("record fewer processes at once", "%s threads are missing: at most %d can be followed at once",
			 rbp_count_text(engine->poll.counters.untracked_threads).text, RBP_MAX_THREADS);
	if (engine->accounting.timeline_rows >= RBP_MAX_TIMELINE_ROWS && rbp_is_first_time(&engine->warned.timeline))
		rbp_warn("record for less time, or lower -F",
			 "the timeline is full at %s samples: later ones are summed by stack",
			 rbp_count_text(RBP_MAX_TIMELINE_ROWS).text);
	if (engine->period.counts.refused > 1 && !engine->options.discover)
		rbp_warn(NULL, "%s Ruby processes in all were left out",
			 rbp_count_text(engine->period.counts.refused).text);
}

void rbp_statistics_warn_if_empty(const struct rbp_engine *engine)
{
	if (!engine->period.processes.count && engine->last_refusal.cause[0])
		rbp_warn(engine->last_refusal.fix, "the profile is empty: %s", engine->last_refusal.cause);
	else if (!engine->period.processes.count)
		rbp_warn("check that the command runs CRuby, and for more than a few milliseconds",
			 "the profile is empty: no CRuby process ran during the recording");
	else if (!engine->accounting.ticks)
		rbp_warn("look at where they waited with `rbperf report --type wall`, or record under load or for "
			 "longer",
			 "no CPU samples: the Ruby threads were idle, or ran too briefly for %u Hz",
			 engine->options.frequency_hz);
}

/* Not from getrusage(), which counts the program that ran before the exec. */
static uint64_t peak_memory(void)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes status = { 0 };
	struct rbp_error ignored;

	rbp_file_read("/proc/self/status", 65536, &status, &ignored);
	return 1024 * rbp_bytes_number(&status, "\nVmHWM:");
}

static void start_period(struct rbp_engine *engine, uint64_t start_ns, uint64_t own_cpu_ns)
{
	engine->period.start_ns = start_ns;
	engine->period.own_cpu_ns = own_cpu_ns;
	engine->period.ticks = engine->accounting.ticks;
	engine->period.counters = engine->poll.counters;
	engine->resolver.counts = (struct rbp_resolver_counts){ 0 };
	engine->period.counts = (struct period_counts){ 0 };
	rbp_shares_start_period(engine);
	engine->accounting.timeline_rows = engine->accounting.span_entries = engine->accounting.spans_left_out = 0;
	engine->period.lowest_hz = rbp_cost_frequency(engine);
	rbp_table_clear(&engine->period.processes);
}

static void write_figures(struct rbp_engine *engine, struct rbp_profile *profile, const struct rbp_table *processes,
			  uint64_t pooled_threads, uint64_t end_ns)
{
	const struct rbp_resolver_counts *names = &engine->resolver.counts;
	const struct rbp_counters *counters = &engine->poll.counters, *before = &engine->period.counters;
	uint64_t gvl_wait_ns = 0, own_cpu_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint32_t listed = engine->options.watcher.deliver ? 0 : RBP_MIN(processes->count, MAX_PROCESSES_LISTED);

	RBP_TABLE_EACH(struct process, process, processes)
		gvl_wait_ns += process->sums.gvl_wait_ns;
	const struct {
		enum rbp_stat_id id;
		uint64_t value;
	} figures[] = {
		{ RBP_STAT_FORMAT, RBP_PROFILE_FORMAT },
		{ RBP_STAT_FREQUENCY_HZ, engine->options.frequency_hz },
		{ RBP_STAT_FINAL_FREQUENCY_HZ, rbp_cost_frequency(engine) },
		{ RBP_STAT_LOWEST_FREQUENCY_HZ, engine->period.lowest_hz },
		{ RBP_STAT_PROCESSES, processes->count },
		{ RBP_STAT_REFUSED_PROCESSES, engine->period.counts.refused },
		{ RBP_STAT_TICKS, engine->accounting.ticks - engine->period.ticks },
		{ RBP_STAT_WALKED_SPANS, engine->period.counts.walked_offcpu },
		{ RBP_STAT_SWEPT_SPANS, engine->period.counts.polled_stacks },
		{ RBP_STAT_UNWALKED_SPANS, counters->unwalked_offcpu - before->unwalked_offcpu },
		{ RBP_STAT_UNCLASSIFIED_SPANS, counters->storm_offcpu - before->storm_offcpu },
		{ RBP_STAT_LOST_RECORDS, counters->lost_records - before->lost_records },
		{ RBP_STAT_MALFORMED_RECORDS, counters->malformed_records - before->malformed_records },
		{ RBP_STAT_UNTRACKED_THREADS, counters->untracked_threads - before->untracked_threads },
		{ RBP_STAT_BUSY_WALKS, counters->busy_walks - before->busy_walks },
		{ RBP_STAT_LOST_GVL_STAMPS, counters->lost_queued_times - before->lost_queued_times },
		{ RBP_STAT_SUMMED_THREADS, pooled_threads },
		{ RBP_STAT_SPAWNING_FORKS, engine->period.counts.spawning_forks },
		{ RBP_STAT_FAILED_WALKS, names->failed_walks },
		{ RBP_STAT_TRUNCATED_STACKS, names->truncated_stacks },
		{ RBP_STAT_HALF_BUILT_FRAMES, names->half_built },
		{ RBP_STAT_FRAMES, names->frames },
		{ RBP_STAT_UNKNOWN_FRAMES, names->unreadable + names->collected + names->gone },
		{ RBP_STAT_UNKNOWN_FRAMES_UNREADABLE, names->unreadable },
		{ RBP_STAT_UNKNOWN_FRAMES_COLLECTED, names->collected },
		{ RBP_STAT_UNKNOWN_FRAMES_PROCESS_GONE, names->gone },
		{ RBP_STAT_SPANS_LEFT_OUT, engine->accounting.spans_left_out },
		{ RBP_STAT_GVL_WAIT_NS, gvl_wait_ns },
		{ RBP_STAT_FIRST_TICK_NS, rbp_excess(engine->first_tick_ns, engine->created_ns) },
		{ RBP_STAT_PROBE_HITS, counters->probe_hits - before->probe_hits },
		{ RBP_STAT_BPF_NS, counters->bpf_ns - before->bpf_ns },
		{ RBP_STAT_SELF_CPU_NS, own_cpu_ns - engine->period.own_cpu_ns },
		{ RBP_STAT_MAX_RSS_BYTES, peak_memory() },
		{ RBP_STAT_MAP_BYTES, rbp_capture_map_bytes(engine->capture) },
	};

	profile->duration_ns = (int64_t)(end_ns - engine->period.start_ns);
	/* The hash has a random seed. */
	rbp_parts_begin(profile, rbp_hash(&engine->started_ns, sizeof(engine->started_ns)), engine->period.start_ns);
	rbp_stat_set_text(profile, RBP_STAT_VERSION, RBP_VERSION);
	rbp_stat_set(profile, RBP_STAT_PLACE, rbp_stable_id_of_place());
	if (engine->scope)
		rbp_stat_set(profile, RBP_STAT_SCOPE, engine->scope);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		rbp_stat_set(profile, figures[i].id, figures[i].value);
	if (engine->options.discover)
		rbp_stat_set(profile, RBP_STAT_MISSED_PROCESSES, engine->period.counts.missed);
	else
		rbp_stat_add(profile, RBP_STAT_BRIEF_PROGRAMS, engine->period.counts.missed);
	rbp_stat_add(profile, RBP_STAT_FULL_TIMELINES, engine->accounting.timeline_rows >= RBP_MAX_TIMELINE_ROWS);
	if (!engine->options.watcher.deliver)
		rbp_stat_add(profile, RBP_STAT_UNLISTED_PROCESSES, processes->count - listed);
	for (uint32_t i = 0; i < listed; i++)
		write_process(profile, rbp_table_at(processes, i));
	rbp_shares_describe(engine, profile);
	EACH_FEATURE(engine, describe, profile);
}

void rbp_statistics_write(struct rbp_engine *engine, uint64_t end_ns)
{
	uint64_t own_cpu_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	write_figures(engine, engine->accounting.profile, &engine->period.processes,
		      engine->period.counts.pooled_threads, end_ns);
	warn_of_losses(engine);
	EACH_FEATURE(engine, report);
	start_period(engine, end_ns, own_cpu_ns);
}

void rbp_statistics_write_unsaved(struct rbp_engine *engine, uint64_t end_ns)
{
	write_figures(engine, engine->unsaved.accounting.sheet, &engine->unsaved.processes,
		      engine->unsaved.pooled_threads, end_ns);
}
