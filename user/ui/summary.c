#include "ui/summary.h"

#include <ctype.h>
#include <string.h>

#include "analysis/finding.h"
#include "analysis/summary.h"
#include "base/moment.h"
#include "base/text.h"
#include "ui/summary_tables.h"
#include "ui/summary_waits.h"

#define RUBIES_LISTED 3

/* Adds to a line whose parts are joined by commas. */
static void append(char **line, const char *name, const char *value)
{
	RBP_CLEANUP(rbp_free) char *before = *line;

	*line = rbp_format("%s%s%s%s%s", before ? before : "", before ? ", " : "", name, *name ? " " : "", value);
}

static struct rbp_figure count(const json_t *object, const char *key)
{
	return rbp_count_text(rbp_json_number(object, key));
}

static void write_recording(const struct rbp_sheet *sheet, const json_t *summary)
{
	const json_t *recording = json_object_get(summary, "recording"), *rubies = json_object_get(recording, "rubies");
	int64_t duration_ns = rbp_json_number(summary, "duration_ns");
	RBP_CLEANUP(rbp_free) char *versions = NULL;
	RBP_CLEANUP(rbp_free) char *rates = rbp_format("%s Hz", count(recording, "frequency_hz").text);

	for (size_t i = 0; i < RBP_MIN(json_array_size(rubies), RUBIES_LISTED + 1); i++)
		append(&versions, "", i < RUBIES_LISTED ? json_string_value(json_array_get(rubies, i)) : "...");
	if (rbp_json_number(recording, "lowest_frequency_hz") < rbp_json_number(recording, "frequency_hz")) {
		RBP_CLEANUP(rbp_free) char *lowest = rbp_format("%s Hz", count(recording, "lowest_frequency_hz").text);

		append(&rates, "lowered as far as", lowest);
	}
	rbp_sheet_wrap(sheet, 0, "%s Ruby process%s%s%s%s for %s from %s at %s", count(recording, "processes").text,
		       rbp_json_number(recording, "processes") == 1 ? "" : "es", versions ? " (" : "",
		       versions ? versions : "", versions ? ")" : "", rbp_duration_text(duration_ns).text,
		       rbp_moment_text(rbp_json_number(summary, "start_ns")).text, rates);
	/* These are of the whole recording, and would be taken for those of a part. */
	if (*rbp_json_text(summary, "filter"))
		return;
	rbp_sheet_wrap(sheet, 0, "%s samples, %s lost, %s truncated, %s unknown frames of %s",
		       count(recording, "ticks").text, count(recording, "lost_records").text,
		       count(recording, "truncated_stacks").text, count(recording, "unknown_frames").text,
		       count(recording, "frames").text);
	rbp_sheet_wrap(sheet, 0, "Profiler cost: %.2f%% of one core in rbperf, %.2f%% in BPF, %s",
		       rbp_percent(rbp_json_number(recording, "self_cpu_ns"), duration_ns),
		       rbp_percent(rbp_json_number(recording, "bpf_ns"), duration_ns),
		       rbp_size_text((uint64_t)rbp_json_number(recording, "max_rss_bytes") +
				     rbp_json_number(recording, "map_bytes"))
			       .text);
}

static void write_heading(const struct rbp_sheet *sheet, const json_t *summary)
{
	const json_t *methods = json_object_get(summary, "methods");
	int64_t duration_ns = rbp_json_number(summary, "duration_ns");

	if (json_is_object(json_object_get(summary, "recording")))
		write_recording(sheet, summary);
	else
		rbp_sheet_wrap(
			sheet, 0, "Total %s: %s%s%s", rbp_json_text(methods, "type"),
			rbp_amount_text(rbp_json_text(methods, "unit"), (double)rbp_json_number(methods, "total")).text,
			duration_ns > 0 ? ", recorded in " : "",
			duration_ns > 0 ? rbp_duration_text(duration_ns).text : "");
	if (*rbp_json_text(summary, "filter"))
		rbp_sheet_wrap(sheet, 0, "Only the samples with %s", rbp_json_text(summary, "filter"));
}

/* NULL if no state has half a percent. */
static char *shares_text(const json_t *states, int64_t total_ns)
{
	static const char *const names[RBP_STATES] = { "cpu", "gc",    "run queue", "GVL wait", "lock",
						       "io",  "sleep", "wait",	    "stopped",	"unknown" };
	char *line = NULL;

	for (int state = 0; state < RBP_STATES; state++) {
		double percent = rbp_percent(rbp_json_number(states, rbp_state_names[state]), total_ns);
		RBP_CLEANUP(rbp_free) char *share = rbp_format("%.0f%%", percent);

		if (percent > 0.5)
			append(&line, names[state], share);
	}
	return line;
}

static void write_states(const struct rbp_sheet *sheet, const json_t *threads)
{
	int64_t busy_ns = rbp_json_number(threads, "busy_ns"), idle_ns = rbp_json_number(threads, "idle_ns");
	RBP_CLEANUP(rbp_free) char *busy = shares_text(json_object_get(threads, "states"), busy_ns);
	RBP_CLEANUP(rbp_free) char *idle = shares_text(json_object_get(threads, "idle_states"), idle_ns);

	if (!busy && !idle)
		return;
	fputc('\n', sheet->out);
	rbp_sheet_styled(sheet, RBP_BOLD, "Busy ");
	rbp_sheet_wrap(sheet, strlen("Busy "), "%s of thread time%s%s", rbp_duration_text(busy_ns).text,
		       busy ? ": " : "", busy ? busy : "");
	if (!idle)
		return;
	rbp_sheet_styled(sheet, RBP_BOLD, "Idle ");
	rbp_sheet_wrap(sheet, strlen("Idle "), "%s, set aside (%s); idle throughout: %s of %s threads",
		       rbp_duration_text(idle_ns).text, idle, count(threads, "idle_count").text,
		       count(threads, "count").text);
}

static void write_finding(const struct rbp_sheet *sheet, const json_t *finding, size_t number)
{
	RBP_CLEANUP(rbp_free) char *tag = rbp_format("%zu. %-5s ", number, rbp_json_text(finding, "kind"));
	const char *role = "";
	json_t *detail;
	size_t i;

	for (char *at = tag; *at; at++)
		*at = (char)toupper(*at);
	rbp_sheet_styled(sheet, RBP_RED, "%s", tag);
	rbp_sheet_wrap(sheet, strlen(tag), "%s", rbp_json_text(finding, "title"));
	json_array_foreach(json_object_get(finding, "details"), i, detail)
	{
		fprintf(sheet->out, "   %-7s ",
			strcmp(role, rbp_json_text(detail, "role")) == 0 ? "" : rbp_json_text(detail, "role"));
		rbp_sheet_wrap(sheet, strlen("   holder  "), "%s", rbp_json_text(detail, "text"));
		role = rbp_json_text(detail, "role");
	}
}

/* What to say in place of findings. NULL where no thread's time is left to judge, as of blame alone. */
static const char *verdict_without_findings(const json_t *summary)
{
	const json_t *threads = json_object_get(summary, "threads");

	if (!json_is_object(threads) && !json_is_object(json_object_get(summary, "recording")))
		return "Not judged: findings need thread states, which only rbperf's profiles have.";
	if (!rbp_json_number(threads, "count"))
		return NULL;
	return *rbp_json_text(summary, "filter")
		       ? "No findings among these samples."
		       : "No findings: little time was lost to contention, collections or a lack of cores.";
}

static void write_findings(const struct rbp_sheet *sheet, const json_t *summary)
{
	const json_t *findings = json_object_get(summary, "findings"), *notes = json_object_get(summary, "notes");
	const char *verdict = verdict_without_findings(summary);
	json_t *item;
	size_t i;

	if (!json_array_size(findings) && !verdict && !json_array_size(notes))
		return;
	fputc('\n', sheet->out);
	if (json_array_size(findings)) {
		rbp_sheet_styled(sheet, RBP_BOLD, "Findings, by time lost");
		fputc('\n', sheet->out);
	} else if (verdict) {
		rbp_sheet_wrap(sheet, 0, "%s", verdict);
	}
	json_array_foreach(findings, i, item) write_finding(sheet, item, i + 1);
	json_array_foreach(notes, i, item) rbp_sheet_wrap(sheet, 0, "%s", json_string_value(item));
}

static void write_summary(const struct rbp_sheet *sheet, const struct rbp_profile *profile, uint32_t type,
			  struct rbp_summary_options options)
{
	json_auto_t *summary = (options.all ? rbp_summary_json_in_full : rbp_summary_json)(profile, type);
	const char *next = rbp_json_text(summary, "next");

	write_heading(sheet, summary);
	write_states(sheet, json_object_get(summary, "threads"));
	rbp_summary_write_parties(sheet, summary, options.all);
	rbp_summary_write_methods(sheet, summary, options.all);
	rbp_summary_write_waits(sheet, summary, options.all);
	rbp_summary_write_memory(sheet, summary, options.all);
	write_findings(sheet, summary);
	if (options.written || *next)
		fputc('\n', sheet->out);
	if (options.written) {
		RBP_CLEANUP(rbp_free) char *path = rbp_text_printable(options.written);

		fprintf(sheet->out, "Wrote %s\n", path);
	}
	if (*next) {
		fputs("Next: ", sheet->out);
		rbp_sheet_command(sheet, strlen("Next: "), next);
	}
}

void rbp_summary_write_with(const struct rbp_profile *profile, uint32_t type, struct rbp_summary_options options,
			    FILE *out)
{
	struct rbp_sheet sheet = rbp_sheet_for(out);

	write_summary(&sheet, profile, type, options);
}

void rbp_summary_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	rbp_summary_write_with(profile, type, (struct rbp_summary_options){ 0 }, out);
}

char *rbp_summary_text(const struct rbp_profile *profile, uint32_t type)
{
	char *text = NULL;
	size_t size;
	struct rbp_sheet sheet = { .out = rbp_allocated(open_memstream(&text, &size)), .width = RBP_SHEET_PLAIN_WIDTH };

	write_summary(&sheet, profile, type, (struct rbp_summary_options){ 0 });
	fclose(sheet.out);
	return text;
}
