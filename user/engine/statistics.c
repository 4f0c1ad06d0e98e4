/* The profile's comments, and the warnings that go with them. docs/profile.md describes each key. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/units.h"
#include "engine/internal.h"
#include "proc/identity.h"
#include "profile/comments.h"
#include "profile/names.h"
#include "profile/parts.h"
#include "ruby/layout/file.h"
#include "ruby/vm/sites.h"

/* A server that forks for each request would otherwise have more comments than samples. */
#define MAX_PROCESSES_LISTED 1000
#define NOTABLE_STORM_NS (100 * RBP_MS)

/* Of all the Ruby programs that ran under one PID. */
struct process {
	int pid;
	uint32_t version;
	uint64_t instance;
	bool launched;
	const char *gvl_method, *gc_method;
	struct rbp_account_summary sums;
};

struct rbp_table rbp_statistics_new(void)
{
	return RBP_TABLE(struct process, pid);
}

static const char *gvl_method(const struct target *target, bool mn_threads)
{
	if (!(target->ruby->vm.flags & RBP_VM_STATES))
		return "none";
	if (!rbp_sites_handoff_needed(target->ruby))
		return "scheduler";
	return target->probes[RBP_PROBE_HANDOFF].has_been_attached && !target->handoff_pauses && !mn_threads
		       ? "scheduler+uprobe"
		       : "lower-bound";
}

static const char *gc_method(const struct target *target)
{
	if (!target->probes[RBP_PROBE_GC].has_been_attached)
		return "counted";
	return target->ruby->binary->gc_sites.usdt ? "usdt" : "uprobe";
}

static void add_target(struct process *process, const struct target *target, const struct rbp_account_summary *summary)
{
	struct rbp_account_summary *sums = &process->sums;

	process->instance = target->instance;
	process->version = target->ruby->binary->version;
	process->gvl_method = rbp_weaker_method(process->gvl_method, gvl_method(target, summary->mn_threads));
	process->launched |= target->launched;
	process->gc_method = rbp_weaker_method(process->gc_method, gc_method(target));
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
	add_target(rbp_table_get(&engine->processes, &target->pid, NULL), target, summary);
	engine->pooled_threads += summary->pooled_threads;
	if (!engine->prober && rbp_sites_handoff_needed(target->ruby) &&
	    first_warning(engine, WARNED_PROBE + RBP_PROBE_HANDOFF))
		rbp_info("With --no-probes, GVL wait on Ruby 3.3 and later is a lower bound.");
	if (summary->mn_threads && first_warning(engine, WARNED_MN))
		rbp_info("PID %d has M:N threads: their waits come from periodic looks, and their GVL wait is a "
			 "lower bound.",
			 target->pid);
	if ((summary->storm_ns >= NOTABLE_STORM_NS || target->handoff_pauses) && first_warning(engine, WARNED_STORM))
		rbp_warn(NULL, "threads of PID %d switch so often that only a share of their waits was classified%s",
			 target->pid, target->handoff_pauses ? ", and its GVL wait is a lower bound" : "");
}

void rbp_statistics_add_unsaved(struct rbp_engine *engine, const struct target *target,
				const struct rbp_account_summary *summary)
{
	add_target(rbp_table_get(&engine->unsaved.processes, &target->pid, NULL), target, summary);
	engine->unsaved.pooled_threads += summary->pooled_threads;
}

static void write_process(struct rbp_profile *profile, const struct process *process)
{
	const struct rbp_account_summary *sums = &process->sums;
	const uint64_t *waits = sums->gvl_waits;
	uint64_t wait_count = 0;
	int pid = process->pid;

	for (int i = 0; i < RBP_WAIT_BUCKETS; i++)
		wait_count += waits[i];
	rbp_profile_comment(profile, "#process.%d.instance=%016" PRIx64, pid, process->instance);
	rbp_profile_comment(profile, "#process.%d.ruby=%s", pid, rbp_version_text(process->version).text);
	if (process->launched)
		rbp_profile_comment(profile, "#process.%d.launched=1", pid);
	rbp_profile_comment(profile, "#process.%d.gvl_method=%s", pid, process->gvl_method);
	rbp_profile_comment(profile, "#process.%d.gvl_wait_ns=%" PRIu64, pid, sums->gvl_wait_ns);
	rbp_profile_comment(profile, "#process.%d.gvl_waits=%" PRIu64, pid, wait_count);
	rbp_profile_comment(profile,
			    "#process.%d.gvl_wait_histogram=10us:%" PRIu64 " 100us:%" PRIu64 " 1ms:%" PRIu64
			    " 10ms:%" PRIu64 " 100ms:%" PRIu64 " 1s:%" PRIu64 " inf:%" PRIu64,
			    pid, waits[0], waits[1], waits[2], waits[3], waits[4], waits[5], waits[6]);
	rbp_profile_comment(profile, "#process.%d.partly_classified_ns=%" PRIu64, pid, sums->storm_ns);
	rbp_profile_comment(profile, "#process.%d.mn_threads=%d", pid, sums->mn_threads);
	rbp_profile_comment(profile, "#process.%d.gc_method=%s", pid, process->gc_method);
	rbp_profile_comment(profile, "#process.%d.gc_minor=%" PRIu64, pid, sums->gc_minor);
	rbp_profile_comment(profile, "#process.%d.gc_major=%" PRIu64, pid, sums->gc_major);
	rbp_profile_comment(profile, "#process.%d.gc_ns=%" PRIu64, pid, sums->gc_ns);
	rbp_profile_comment(profile, "#process.%d.gc_time_source=%s", pid, sums->gc_scaled ? "counter" : "ticks");
}

void rbp_statistics_write_target(struct rbp_profile *profile, const struct target *target,
				 const struct rbp_account_summary *summary)
{
	struct process process = { .pid = target->pid };

	add_target(&process, target, summary);
	write_process(profile, &process);
	rbp_profile_comment(profile, "#gvl_wait_ns=%" PRIu64, summary->gvl_wait_ns);
}

static void warn_of_losses(struct rbp_engine *engine)
{
	if (engine->counters.lost_records && first_warning(engine, WARNED_LOST))
		rbp_warn("lower -F, or raise --buffer",
			 "lost %s records because the ring buffer was full; their time is under [lost]",
			 rbp_count_text(engine->counters.lost_records).text);
	if (engine->counters.malformed_records && first_warning(engine, WARNED_MALFORMED))
		rbp_warn("report this as a fault in rbperf, with the output of `rbperf doctor`",
			 "left out %s records because the kernel sent malformed ones",
			 rbp_count_text(engine->counters.malformed_records).text);
	if (engine->counters.untracked_threads && first_warning(engine, WARNED_UNTRACKED))
		rbp_warn("record fewer processes at once", "%s threads are missing: at most %d can be followed at once",
			 rbp_count_text(engine->counters.untracked_threads).text, RBP_MAX_THREADS);
	if (engine->accounting.timeline_rows >= RBP_MAX_TIMELINE_ROWS && first_warning(engine, WARNED_TIMELINE))
		rbp_warn("record for less time, or lower -F",
			 "the timeline is full at %s samples: later ones are summed by stack",
			 rbp_count_text(RBP_MAX_TIMELINE_ROWS).text);
	if (engine->accounting.spans_left_out && first_warning(engine, WARNED_SPANS))
		rbp_warn("record for less time, or pass --no-trace-context",
			 "the room for span ids is full: the last %s samples in a span have an endpoint, but no ids",
			 rbp_count_text(engine->accounting.spans_left_out).text);
	if (engine->refused > 1 && !engine->options.discover)
		rbp_warn(NULL, "%s Ruby processes in all were left out", rbp_count_text(engine->refused).text);
}

void rbp_statistics_warn_if_empty(const struct rbp_engine *engine)
{
	if (!engine->processes.count && engine->last_refusal.cause[0])
		rbp_warn(engine->last_refusal.fix, "the profile is empty: %s", engine->last_refusal.cause);
	else if (!engine->processes.count)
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
	engine->period.counters = engine->counters;
	engine->resolver.counts = (struct rbp_resolver_counts){ 0 };
	engine->walked_offcpu = engine->polled_stacks = engine->refused = engine->missed = 0;
	engine->pooled_threads = engine->spawning_forks = 0;
	engine->accounting.timeline_rows = engine->accounting.span_entries = engine->accounting.spans_left_out = 0;
	engine->lowest_hz = rbp_engine_status(engine).frequency_hz;
	rbp_table_clear(&engine->processes);
}

static void write_figures(struct rbp_engine *engine, struct rbp_profile *profile, const struct rbp_table *processes,
			  uint64_t pooled_threads, uint64_t end_ns)
{
	const struct rbp_resolver_counts *names = &engine->resolver.counts;
	const struct rbp_counters *counters = &engine->counters, *before = &engine->period.counters;
	uint64_t gvl_wait_ns = 0, own_cpu_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint32_t listed = engine->options.watcher.deliver ? 0 : RBP_MIN(processes->count, MAX_PROCESSES_LISTED);

	RBP_TABLE_EACH(struct process, process, processes)
		gvl_wait_ns += process->sums.gvl_wait_ns;
	const struct {
		const char *key;
		uint64_t value;
	} figures[] = {
		{ "rbperf.format", RBP_PROFILE_FORMAT },
		{ "frequency_hz", engine->options.frequency_hz },
		{ "final_frequency_hz", rbp_engine_status(engine).frequency_hz },
		{ "lowest_frequency_hz", engine->lowest_hz },
		{ "processes", processes->count },
		{ "refused_processes", engine->refused },
		{ "ticks", engine->accounting.ticks - engine->period.ticks },
		{ "walked_spans", engine->walked_offcpu },
		{ "swept_spans", engine->polled_stacks },
		{ "unwalked_spans", counters->unwalked_offcpu - before->unwalked_offcpu },
		{ "unclassified_spans", counters->storm_offcpu - before->storm_offcpu },
		{ "lost_records", counters->lost_records - before->lost_records },
		{ "malformed_records", counters->malformed_records - before->malformed_records },
		{ "untracked_threads", counters->untracked_threads - before->untracked_threads },
		{ "busy_walks", counters->busy_walks - before->busy_walks },
		{ "lost_gvl_stamps", counters->lost_stamps - before->lost_stamps },
		{ "summed_threads", pooled_threads },
		{ "spawning_forks", engine->spawning_forks },
		{ "failed_walks", names->failed_walks },
		{ "truncated_stacks", names->truncated_stacks },
		{ "half_built_frames", names->half_built },
		{ "frames", names->frames },
		{ "unknown_frames", names->unreadable + names->collected + names->gone },
		{ "unknown_frames.unreadable", names->unreadable },
		{ "unknown_frames.collected", names->collected },
		{ "unknown_frames.process_gone", names->gone },
		{ "spans_left_out", engine->accounting.spans_left_out },
		{ "gvl_wait_ns", gvl_wait_ns },
		{ "first_tick_ns", rbp_excess(engine->first_tick_ns, engine->created_ns) },
		{ "probe_hits", counters->probe_hits - before->probe_hits },
		{ "bpf_ns", counters->bpf_ns - before->bpf_ns },
		{ "self_cpu_ns", own_cpu_ns - engine->period.own_cpu_ns },
		{ "max_rss_bytes", peak_memory() },
		{ "map_bytes", rbp_capture_map_bytes(engine->capture) },
	};

	profile->duration_ns = (int64_t)(end_ns - engine->period.start_ns);
	/* The hash has a random seed. */
	rbp_parts_begin(profile, rbp_hash(&engine->started_ns, sizeof(engine->started_ns)), engine->period.start_ns);
	rbp_profile_comment(profile, "#rbperf.version=" RBP_VERSION);
	rbp_profile_comment(profile, "#place=%016" PRIx64, rbp_identity_of_place());
	if (engine->scope)
		rbp_profile_comment(profile, "#scope=%016" PRIx64, engine->scope);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		rbp_profile_comment(profile, "#%s=%" PRIu64, figures[i].key, figures[i].value);
	if (engine->options.discover)
		rbp_profile_comment(profile, "#missed_processes=%" PRIu64, engine->missed);
	else
		rbp_comments_count(profile, "brief_programs", engine->missed);
	rbp_comments_count(profile, "full_timelines", engine->accounting.timeline_rows >= RBP_MAX_TIMELINE_ROWS);
	if (!engine->options.watcher.deliver)
		rbp_comments_count(profile, "unlisted_processes", processes->count - listed);
	for (uint32_t i = 0; i < listed; i++)
		write_process(profile, rbp_table_at(processes, i));
	EACH_FEATURE(engine, describe, profile);
}

void rbp_statistics_write(struct rbp_engine *engine, uint64_t end_ns)
{
	uint64_t own_cpu_ns = rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	write_figures(engine, engine->accounting.profile, &engine->processes, engine->pooled_threads, end_ns);
	warn_of_losses(engine);
	EACH_FEATURE(engine, report);
	start_period(engine, end_ns, own_cpu_ns);
}

void rbp_statistics_write_unsaved(struct rbp_engine *engine, uint64_t end_ns)
{
	write_figures(engine, engine->unsaved.accounting.sheet, &engine->unsaved.processes,
		      engine->unsaved.pooled_threads, end_ns);
}
