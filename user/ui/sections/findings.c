/* The findings, or what their absence means, and then the notes. */
#include <ctype.h>
#include <string.h>

#include "analysis/wording.h"
#include "ui/sections/sections.h"

static void write_finding(const struct rbp_sheet *sheet, const struct rbp_finding *finding, size_t number,
			  size_t most_details)
{
	const char *name = finding->kind == RBP_FINDING_N_PLUS_ONE ? "N+1" : rbp_finding_schemas[finding->kind].name;
	RBP_CLEANUP(rbp_free) char *tag = rbp_format("%zu. %-5s ", number, name);
	size_t written[RBP_ROLES] = { 0 };

	for (char *at = tag; *at; at++)
		*at = (char)toupper(*at);
	rbp_sheet_styled(sheet, RBP_RED, "%s", tag);
	rbp_sheet_wrap(sheet, strlen(tag), "%s", finding->title);
	RBP_VEC_EACH(detail, &finding->details) {
		bool repeats_role = detail > finding->details.items && detail[-1].role == detail->role;

		if (written[detail->role]++ >= most_details)
			continue;
		fprintf(sheet->out, "   %-7s ", repeats_role ? "" : rbp_role_names[detail->role]);
		rbp_sheet_wrap(sheet, strlen("   holder  "), "%s", detail->text);
	}
}

static void write_left_out(const struct rbp_sheet *sheet, size_t count, size_t most, const char *noun)
{
	if (count > most)
		fprintf(sheet->out, "%zu more %s%s (--all)\n", count - most, noun, rbp_plural(count - most));
}

void rbp_section_findings(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const struct rbp_room *room)
{
	const rbp_findings *findings = &summary->findings;

	if (!findings->count && !summary->verdict && !summary->notes.count)
		return;
	fputc('\n', sheet->out);
	if (findings->count) {
		rbp_sheet_styled(sheet, RBP_BOLD, "Findings, by time lost");
		fputc('\n', sheet->out);
	} else if (summary->verdict) {
		rbp_sheet_wrap(sheet, 0, "%s", summary->verdict);
	}
	for (size_t i = 0; i < RBP_MIN(findings->count, room->findings); i++)
		write_finding(sheet, &findings->items[i], i + 1, i < room->detailed_findings ? room->details : 0);
	write_left_out(sheet, findings->count, room->findings, "finding");
	for (size_t i = 0; i < RBP_MIN(summary->notes.count, room->notes); i++)
		rbp_sheet_wrap(sheet, 0, "%s", summary->notes.items[i].text);
	write_left_out(sheet, summary->notes.count, room->notes, "note");
}
