/* The findings, or what their absence means, and then the notes. */
#include <ctype.h>
#include <string.h>

#include "ui/sections/sections.h"

static void write_finding(const struct rbp_sheet *sheet, const struct rbp_finding *finding, size_t number)
{
	RBP_CLEANUP(rbp_free) char *tag = rbp_format("%zu. %-5s ", number, rbp_finding_schemas[finding->kind].name);

	for (char *at = tag; *at; at++)
		*at = (char)toupper(*at);
	rbp_sheet_styled(sheet, RBP_RED, "%s", tag);
	rbp_sheet_wrap(sheet, strlen(tag), "%s", finding->title);
	RBP_VEC_EACH(detail, &finding->details) {
		bool repeats_role = detail > finding->details.items && detail[-1].role == detail->role;

		fprintf(sheet->out, "   %-7s ", repeats_role ? "" : rbp_role_names[detail->role]);
		rbp_sheet_wrap(sheet, strlen("   holder  "), "%s", detail->text);
	}
}

/* What to say in place of findings. NULL where no thread's time is left to judge, as of blame alone. */
static const char *verdict_without_findings(const struct rbp_analysis *analysis)
{
	if (!rbp_breakdown_has_states(&analysis->breakdown) && !analysis->by_rbperf)
		return "Not judged: findings need thread states, which only rbperf's profiles have.";
	if (!analysis->breakdown.threads)
		return NULL;
	if (analysis->filter)
		return "No findings among these samples.";
	return "No findings: little time was lost to contention, collections or a lack of cores.";
}

void rbp_section_findings(const struct rbp_sheet *sheet, const struct rbp_summary *summary)
{
	const rbp_findings *findings = &summary->findings;
	const char *verdict = verdict_without_findings(&summary->analysis);

	if (!findings->count && !verdict && !summary->notes.count)
		return;
	fputc('\n', sheet->out);
	if (findings->count) {
		rbp_sheet_styled(sheet, RBP_BOLD, "Findings, by time lost");
		fputc('\n', sheet->out);
	} else if (verdict) {
		rbp_sheet_wrap(sheet, 0, "%s", verdict);
	}
	for (size_t i = 0; i < findings->count; i++)
		write_finding(sheet, &findings->items[i], i + 1);
	RBP_VEC_EACH(note, &summary->notes)
		rbp_sheet_wrap(sheet, 0, "%s", note->text);
}
