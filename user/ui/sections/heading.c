/* What was recorded, what was lost, and what that cost. */
#include "analysis/methods.h"
#include "analysis/percent.h"
#include "analysis/sections/recording.h"
#include "analysis/wording.h"
#include "base/time_point.h"
#include "ui/amount.h"
#include "ui/sections/sections.h"

#define RUBIES_LISTED 3

static void write_processes(const struct rbp_sheet *sheet, const struct rbp_profile *profile,
			    const struct rbp_recording_figures *figures)
{
	RBP_CLEANUP(rbp_free)
	char *line = rbp_format("%s Ruby process%s", rbp_count_text(figures->processes).text,
				figures->processes == 1 ? "" : "es");

	for (size_t i = 0; i < RBP_MIN(figures->rubies.count, RUBIES_LISTED); i++)
		rbp_sentence_add(&line, "%s%s", i ? ", " : " (", figures->rubies.items[i]);
	if (figures->rubies.count)
		rbp_sentence_add(&line, figures->rubies.count > RUBIES_LISTED ? ", ...)" : ")");
	rbp_sentence_add(&line, " for %s from %s at %s Hz", rbp_duration_text(profile->duration_ns).text,
			 rbp_time_point_text(profile->start_ns).text, rbp_count_text(figures->frequency_hz).text);
	if (figures->lowest_frequency_hz < figures->frequency_hz)
		rbp_sentence_add(&line, ", lowered as far as %s Hz", rbp_count_text(figures->lowest_frequency_hz).text);
	rbp_sheet_wrap(sheet, 0, "%s", line);
}

/* "612 requests, 20.4 a second; Puma's 5 threads were 64% in use", or as much of that as is known. */
static void write_load(const struct rbp_sheet *sheet, const struct rbp_analysis *analysis, enum rbp_request_kind kind)
{
	const struct rbp_profile *profile = analysis->profile;
	struct rbp_load load = rbp_load_of(&analysis->requests, kind);
	RBP_CLEANUP(rbp_free) char *line = NULL;

	if (load.count)
		rbp_sentence_add(&line, "%s %s%s", rbp_marked_count_text(load.count, load.quality).text,
				 rbp_request_noun(kind), rbp_plural(load.count));
	if (load.count && profile->duration_ns > 0 && !rbp_counts_are_partial(profile)) {
		double rate = (double)load.count * RBP_SECOND / (double)profile->duration_ns;

		rbp_sentence_add(&line, rate < 100 ? ", %.3g a second" : ", %.0f a second", rate);
	}
	RBP_VEC_EACH(capacity, &analysis->capacities) {
		if (capacity->workers.server->kind != kind)
			continue;
		RBP_CLEANUP(rbp_free) char *use = rbp_workers_use_text(&capacity->workers);

		if (!line && rbp_count_types(profile))
			rbp_sentence_add(&line, "0 %ss", rbp_request_noun(kind));
		rbp_sentence_add(&line, "%s%s", line ? "; " : "", use);
	}
	if (line)
		rbp_sheet_wrap(sheet, 0, "%s", line);
}

static void write_recording(const struct rbp_sheet *sheet, const struct rbp_analysis *analysis)
{
	const struct rbp_profile *profile = analysis->profile;
	RBP_CLEANUP(rbp_recording_figures_clear)
	struct rbp_recording_figures figures = rbp_recording_figures_of(profile);

	write_processes(sheet, profile, &figures);
	for (enum rbp_request_kind kind = 0; kind < RBP_REQUEST_KINDS; kind++)
		write_load(sheet, analysis, kind);
	/* These are of the whole recording, and would be taken for those of a part. */
	if (analysis->filter)
		return;
	rbp_sheet_wrap(sheet, 0, "%s samples, %s lost, %s truncated, %s unknown frames of %s",
		       rbp_count_text(figures.ticks).text, rbp_count_text(figures.lost_records).text,
		       rbp_count_text(figures.truncated_stacks).text, rbp_count_text(figures.unknown_frames).text,
		       rbp_count_text(figures.frames).text);
	rbp_sheet_wrap(sheet, 0, "Profiler cost: %.2f%% of one core in rbperf, %.2f%% in BPF, %s",
		       rbp_percent(figures.self_cpu_ns, profile->duration_ns),
		       rbp_percent(figures.bpf_ns, profile->duration_ns),
		       rbp_size_text((uint64_t)figures.max_rss_bytes + figures.map_bytes).text);
}

/* All that is known of another tool's file. */
static void write_total(const struct rbp_sheet *sheet, const struct rbp_summary *summary)
{
	const struct rbp_profile *profile = summary->analysis.profile;
	double total = (double)rbp_profile_sum(profile, summary->type, NULL, NULL);
	RBP_CLEANUP(rbp_free)
	char *line = rbp_format("Total %s: %s", summary->type_name, rbp_amount_text(summary->unit, total).text);

	if (profile->duration_ns > 0)
		rbp_sentence_add(&line, ", recorded in %s", rbp_duration_text(profile->duration_ns).text);
	rbp_sheet_wrap(sheet, 0, "%s", line);
}

void rbp_section_heading(const struct rbp_sheet *sheet, const struct rbp_summary *summary,
			 const struct rbp_room *room __attribute__((unused)))
{
	if (summary->analysis.by_rbperf)
		write_recording(sheet, &summary->analysis);
	else
		write_total(sheet, summary);
	if (summary->analysis.filter)
		rbp_sheet_wrap(sheet, 0, "Only the samples with %s", summary->analysis.filter);
}
