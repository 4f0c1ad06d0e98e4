#include "export/metrics.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "export/endpoint_metrics.h"
#include "export/identity.h"
#include "export/prometheus.h"
#include "profile/statistics.h"

/* Processes name themselves, so their number of names needs a bound. */
#define MAX_SERVICES 1000
#define OTHER_SERVICES "(other)"

/* Sums of samples. A row without help goes on with the family before it. */
static const struct {
	const char *name, *help;
	struct rbp_measure measure;
	const char *more_labels; /* after service_name; may be NULL */
} service_rows[] = {
	{ .name = "rbperf_service_cpu_seconds_total",
	  .help = "CPU time of the service's threads.",
	  .measure = { .type = RBP_TYPE_CPU } },
	{ .name = "rbperf_service_gvl_wait_seconds_total",
	  .help = "Time that its threads waited for the GVL.",
	  .measure = { .type = RBP_TYPE_WALL, .label = RBP_LABEL_STATE, .text = "gvl_wait" } },
	{ .name = "rbperf_service_gc_seconds_total",
	  .help = "CPU time in the garbage collector.",
	  .measure = { .type = RBP_TYPE_CPU, .label = RBP_LABEL_STATE, .text = "gc" } },
	{ .name = "rbperf_service_gc_collections_total",
	  .help = "Garbage collections.",
	  .measure = { .type = RBP_TYPE_GC_COUNT, .label = RBP_LABEL_GC_TYPE, .text = "minor" },
	  .more_labels = ",gc_type=\"minor\"" },
	{ .name = "rbperf_service_gc_collections_total",
	  .measure = { .type = RBP_TYPE_GC_COUNT, .label = RBP_LABEL_GC_TYPE, .text = "major" },
	  .more_labels = ",gc_type=\"major\"" },
};

/* From each cut's statistics: a counter sums them, and a gauge has the latest. */
static const struct {
	const char *name, *help;
	enum rbp_stat_id statistic;
} agent_rows[] = {
	{ "rbperf_processes", "Ruby processes in the last period.", RBP_STAT_PROCESSES },
	{ "rbperf_frequency_hertz", "The sampling rate, after the cost limit.", RBP_STAT_FINAL_FREQUENCY_HZ },
	{ "rbperf_bpf_map_bytes", "Memory of the BPF maps.", RBP_STAT_MAP_BYTES },
	{ "rbperf_bpf_seconds_total", "Time in the BPF programs.", RBP_STAT_BPF_NS },
	{ "rbperf_ticks_total", "On-CPU samples.", RBP_STAT_TICKS },
	{ "rbperf_frames_total", "Frames walked.", RBP_STAT_FRAMES },
	{ "rbperf_unknown_frames_total", "Frames that could not be named.", RBP_STAT_UNKNOWN_FRAMES },
	{ "rbperf_failed_walks_total", "Stacks that could not be read.", RBP_STAT_FAILED_WALKS },
	{ "rbperf_lost_records_total", "Records that found no room in the ring buffer.", RBP_STAT_LOST_RECORDS },
	{ "rbperf_malformed_records_total", "Records left out because the kernel sent malformed ones.",
	  RBP_STAT_MALFORMED_RECORDS },
	{ "rbperf_untracked_threads_total", "Threads that found no room in the kernel's table.",
	  RBP_STAT_UNTRACKED_THREADS },
	{ "rbperf_busy_walks_total", "Collections and allocations without a stack, as the probe's walker was in use.",
	  RBP_STAT_BUSY_WALKS },
	{ "rbperf_lost_gvl_stamps_total", "GVL waits whose start was lost.", RBP_STAT_LOST_GVL_STAMPS },
	{ "rbperf_other_endpoints_total", "Samples past the limit of endpoints.", RBP_STAT_OTHER_ENDPOINTS },
	{ "rbperf_lost_requests_total", "Requests and jobs whose record was lost.", RBP_STAT_LOST_REQUESTS },
	{ "rbperf_unnamed_requests_total",
	  "Requests and jobs whose name was unreadable or past the limit of endpoints.", RBP_STAT_UNNAMED_REQUESTS },
	{ "rbperf_refused_processes_total", "Ruby processes that could not be profiled.", RBP_STAT_REFUSED_PROCESSES },
	{ "rbperf_missed_processes_total", "Processes that started or ended without being examined.",
	  RBP_STAT_MISSED_PROCESSES },
	{ "rbperf_withheld_profiles_total", "Profiles of one process that were dropped because its pod was not known.",
	  RBP_STAT_WITHHELD_PROCESSES },
	{ "rbperf_failed_reloads_total", "Reloads that kept the old configuration.", RBP_STAT_RELOADS_FAILED },
};

struct service {
	char name[RBP_METRIC_LABEL_SIZE];
	uint64_t seen_ns, sums[ARRAY_SIZE(service_rows)];
	struct rbp_endpoint_metrics requests;
};

struct rbp_metrics {
	struct rbp_table services;
	uint64_t figures[ARRAY_SIZE(agent_rows)], periods, skipped;
};

struct rbp_metrics *rbp_metrics_new(void)
{
	struct rbp_metrics *metrics = rbp_alloc(1, sizeof(*metrics));

	metrics->services = RBP_TABLE(struct service, name);
	return metrics;
}

/* As Prometheus names them. Any other metric is a gauge. */
static bool is_counter(const char *name)
{
	return rbp_ends_with(name, "_total");
}

static struct service *service_named(struct rbp_metrics *metrics, const char *name)
{
	static const struct service other = { .name = OTHER_SERVICES };
	struct service named = { .name = "" };

	memcpy(named.name, name, rbp_whole_characters(name, sizeof(named.name) - 1));
	bool fits = metrics->services.count < MAX_SERVICES || rbp_table_find(&metrics->services, named.name);
	return rbp_table_get(&metrics->services, fits ? named.name : other.name, NULL);
}

static void forget_services(struct rbp_metrics *metrics, uint64_t now)
{
	for (uint32_t i = metrics->services.count; i--;) {
		struct service service = *(struct service *)rbp_table_at(&metrics->services, i);

		if (now - service.seen_ns <= RBP_METRICS_FORGET_NS)
			continue;
		rbp_endpoint_metrics_clear(&service.requests);
		rbp_table_remove(&metrics->services, service.name);
	}
}

void rbp_metrics_add(struct rbp_metrics *metrics, const struct rbp_profile *cut, uint64_t cut_ns, bool early,
		     uint64_t skipped)
{
	RBP_CLEANUP(rbp_groups_clear) struct rbp_groups groups = rbp_groups_new(cut, rbp_is_service_label);
	struct rbp_metrics_cut shared = { .at_ns = cut_ns,
					  .lost_requests = skipped || rbp_stat_number(cut, RBP_STAT_LOST_REQUESTS) };

	RBP_TABLE_EACH(struct service, service, &metrics->services)
		shared.names += service->requests.names;
	RBP_VEC_EACH(slice, &groups.slices) {
		struct service *service =
			service_named(metrics, rbp_label_text(cut, rbp_slice_labels(slice), RBP_LABEL_SERVICE_NAME));

		service->seen_ns = cut_ns;
		for (size_t i = 0; i < ARRAY_SIZE(service_rows); i++)
			service->sums[i] += rbp_slice_sum(slice, &service_rows[i].measure);
		rbp_endpoint_metrics_add(&service->requests, slice, &shared);
	}
	forget_services(metrics, cut_ns);
	for (size_t i = 0; i < ARRAY_SIZE(agent_rows); i++)
		metrics->figures[i] = (is_counter(agent_rows[i].name) ? metrics->figures[i] : 0) +
				      rbp_stat_number(cut, agent_rows[i].statistic);
	metrics->periods += !early;
	metrics->skipped += skipped;
}

static void write_family(FILE *out, const char *name, const char *help)
{
	rbp_prometheus_family(out, name, is_counter(name) ? "counter" : "gauge", help);
}

/* Ends a line. A metric in seconds is given in nanoseconds. */
static void write_value(FILE *out, const char *name, uint64_t value)
{
	if (strstr(name, "_seconds"))
		rbp_prometheus_seconds(out, value);
	else
		rbp_prometheus_count(out, value);
}

static void write_single(FILE *out, const char *name, const char *help, uint64_t value)
{
	write_family(out, name, help);
	fputs(name, out);
	write_value(out, name, value);
}

static char *label_of(const struct service *service)
{
	return rbp_prometheus_label(rbp_label_name(RBP_LABEL_SERVICE_NAME), service->name);
}

static void write_services(const struct rbp_metrics *metrics, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(service_rows); i++) {
		if (service_rows[i].help)
			write_family(out, service_rows[i].name, service_rows[i].help);
		RBP_TABLE_EACH(struct service, service, &metrics->services) {
			RBP_CLEANUP(rbp_free) char *label = label_of(service);

			fprintf(out, "%s{%s%s}", service_rows[i].name, label, service_rows[i].more_labels ?: "");
			write_value(out, service_rows[i].name, service->sums[i]);
		}
	}
}

void rbp_metrics_write_endpoints(const struct rbp_metrics *metrics, FILE *out)
{
	for (enum rbp_endpoint_family family = 0; family < RBP_ENDPOINT_FAMILIES; family++) {
		rbp_endpoint_family_begin(family, out);
		RBP_TABLE_EACH(struct service, service, &metrics->services) {
			RBP_CLEANUP(rbp_free) char *label = label_of(service);

			rbp_endpoint_family_write(family, &service->requests, label, out);
		}
	}
}

static void write_outputs(const struct rbp_output_figures *outputs, size_t count, FILE *out)
{
#define COUNT(field) offsetof(struct rbp_spool_counts, field)
	static const struct {
		const char *name, *help;
		size_t offset;
	} rows[] = {
		{ "rbperf_output_periods_total", "Periods given to the output.", COUNT(counters.accepted) },
		{ "rbperf_output_delivered_periods_total", "Periods that arrived whole.",
		  COUNT(counters.fates[RBP_DELIVERED]) },
		{ "rbperf_output_waiting_periods", "Periods in the spool.", COUNT(waiting) },
		{ "rbperf_output_waiting_bytes", "Their size.", COUNT(waiting_bytes) },
		{ "rbperf_output_retries_total", "Requests that failed and were kept for another try.",
		  COUNT(retries) },
	};
	const char *dropped = "rbperf_output_dropped_periods_total";
	const char *removed = "rbperf_output_removed_periods_total";

	for (size_t row = 0; row < ARRAY_SIZE(rows); row++) {
		write_family(out, rows[row].name, rows[row].help);
		for (size_t i = 0; i < count; i++)
			fprintf(out, "%s{output=\"%s\"} %" PRIu64 "\n", rows[row].name, outputs[i].name,
				*(const uint64_t *)((const char *)&outputs[i].counts + rows[row].offset));
	}
	write_family(out, dropped, "Periods of which some or all never arrived.");
	for (size_t i = 0; i < count; i++)
		for (int fate = RBP_DELIVERED + 1; fate < RBP_FATES; fate++)
			fprintf(out, "%s{output=\"%s\",reason=\"%s\"} %" PRIu64 "\n", dropped, outputs[i].name,
				rbp_fate_names[fate], outputs[i].counts.counters.fates[fate]);
	write_family(out, removed, "Old periods that were removed from a directory.");
	for (size_t i = 0; i < count; i++)
		for (int reason = 0; outputs[i].directory && reason < RBP_REMOVALS; reason++)
			fprintf(out, "%s{output=\"%s\",reason=\"%s\"} %" PRIu64 "\n", removed, outputs[i].name,
				rbp_removal_names[reason], outputs[i].counts.removed[reason]);
}

static void write_process(FILE *out)
{
	RBP_CLEANUP(rbp_fclose) FILE *statm = fopen("/proc/self/statm", "re");
	DIR *descriptors = opendir("/proc/self/fd");
	uint64_t pages, count = 0;

	write_single(out, "process_cpu_seconds_total", "The agent's own CPU time.",
		     rbp_clock_ns(CLOCK_PROCESS_CPUTIME_ID));
	if (statm && fscanf(statm, "%*u %" SCNu64, &pages) == 1)
		write_single(out, "process_resident_memory_bytes", "The agent's resident memory.",
			     pages * getpagesize());
	if (!descriptors)
		return;
	for (const struct dirent *entry; (entry = readdir(descriptors));)
		count += entry->d_name[0] != '.';
	closedir(descriptors);
	write_single(out, "process_open_fds", "The agent's open files.", count);
}

void rbp_metrics_write(const struct rbp_metrics *metrics, const struct rbp_output_figures *outputs, size_t output_count,
		       FILE *out)
{
	write_family(out, "rbperf_build_info", "Always 1.");
	fputs("rbperf_build_info{version=\"" RBP_VERSION "\"} 1\n", out);
	write_services(metrics, out);
	write_single(out, "rbperf_periods_total", "Periods finished.", metrics->periods);
	write_single(out, "rbperf_skipped_periods_total",
		     "Periods that no output got, because the spool's disk stalled.", metrics->skipped);
	for (size_t i = 0; i < ARRAY_SIZE(agent_rows); i++)
		write_single(out, agent_rows[i].name, agent_rows[i].help, metrics->figures[i]);
	write_outputs(outputs, output_count, out);
	write_process(out);
}

void rbp_metrics_free(struct rbp_metrics **metrics)
{
	if (!*metrics)
		return;
	RBP_TABLE_EACH(struct service, service, &(*metrics)->services)
		rbp_endpoint_metrics_clear(&service->requests);
	rbp_table_clear(&(*metrics)->services);
	rbp_free(metrics);
}
