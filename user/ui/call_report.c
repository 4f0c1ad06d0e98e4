#include "ui/call_report.h"

#include <string.h>

#include "analysis/load.h"
#include "analysis/request_notes.h"
#include "analysis/wording.h"
#include "ui/call_table.h"

/* "1,200 calls took 3.2 s", for the caller to free. */
static char *total_text(const rbp_call_lines *lines)
{
	enum rbp_count_quality quality = RBP_COUNT_EXACT;
	int64_t count = 0, ns = 0;

	RBP_VEC_EACH(line, lines) {
		quality = RBP_MAX(quality, line->quality);
		rbp_value_add(&count, line->count);
		rbp_value_add(&ns, line->ns);
	}
	return rbp_format("%s call%s took %s", rbp_marked_count_text(count, quality).text, rbp_plural(count),
			  rbp_duration_text(ns).text);
}

/* Calls get their endpoint from the request that they are counted in. */
static bool filter_hides_calls(const struct rbp_analysis *analysis)
{
	return analysis->filter && strstr(analysis->filter, "--endpoint") && !analysis->requests.count &&
	       analysis->breakdown.threads && !rbp_responsible_has_server(&analysis->responsible, RBP_WEB_REQUEST) &&
	       !rbp_responsible_has_server(&analysis->responsible, RBP_JOB);
}

static void write_heading(const struct rbp_sheet *sheet, const struct rbp_analysis *analysis,
			  const rbp_call_lines *lines)
{
	RBP_CLEANUP(rbp_free) char *total = total_text(lines);

	if (!lines->count && filter_hides_calls(analysis)) {
		rbp_sheet_wrap(
			sheet, 0,
			"Calls have no endpoint here, as rbperf does not know the server. Leave out --endpoint to see "
			"them all, or use --focus with the name of the endpoint's method.");
		return;
	}
	if (lines->count)
		rbp_sheet_wrap(sheet, 0, "%s. Under each row is the line that made them.", total);
	else
		rbp_sheet_wrap(sheet, 0, "No calls to a database, a cache or another service were seen.");
	if (analysis->filter)
		rbp_sheet_wrap(sheet, 0, "Only the calls with %s", analysis->filter);
}

static void write_notes(const struct rbp_sheet *sheet, const struct rbp_analysis *analysis)
{
	RBP_CLEANUP(rbp_notes_free) rbp_notes notes = rbp_call_notes_of(analysis);

	if (notes.count)
		fputc('\n', sheet->out);
	RBP_VEC_EACH(note, &notes)
		rbp_sheet_wrap(sheet, 0, "%s", note->text);
}

void rbp_call_report_write(const struct rbp_profile *profile, bool all, FILE *out)
{
	RBP_CLEANUP(rbp_analysis_clear) struct rbp_analysis analysis = rbp_analysis_new(profile);
	RBP_CLEANUP(rbp_call_lines_free) rbp_call_lines lines = rbp_call_lines_of(&analysis, RBP_ENDPOINTS_TOGETHER);
	RBP_CLEANUP(rbp_call_lines_free) rbp_call_lines idle = rbp_call_lines_take_idle(&lines);
	struct rbp_call_table_options options = { .all = all };
	struct rbp_sheet sheet = rbp_sheet_for(out);

	write_heading(&sheet, &analysis, &lines);
	if (lines.count) {
		fputc('\n', out);
		rbp_call_table_write(&sheet, profile, &lines, options);
	}
	if (idle.count) {
		RBP_CLEANUP(rbp_free) char *total = total_text(&idle);

		fputc('\n', out);
		rbp_sheet_wrap(&sheet, 0, "Set aside as idle, since they wait or poll for work: %s%s", total,
			       all ? "." : "; --all lists them.");
	}
	if (idle.count && all)
		rbp_call_table_write(&sheet, profile, &idle, options);
	write_notes(&sheet, &analysis);
}
