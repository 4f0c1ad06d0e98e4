/* The table of where busy threads slept or were blocked, which one of CPU time cannot show. */
#include "analysis/sections/waits.h"

#include "analysis/percent.h"
#include "ui/sections/sections.h"

#define LEAST_PERCENT 10 /* of the busy time */

void rbp_section_waits(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const struct rbp_room *room)
{
	if (!rbp_summary_is_of_cpu(summary))
		return;
	RBP_CLEANUP(rbp_wait_sites_free) rbp_wait_sites sites = rbp_wait_sites_of(summary);

	for (size_t i = 0, shown = 0; i < sites.count; i++) {
		const struct rbp_wait_site *site = &sites.items[i];
		double percent = rbp_percent(site->ns, summary->analysis.breakdown.busy.total_ns);

		if (!summary->is_full && (shown == room->waits || percent < LEAST_PERCENT))
			break;
		if (!summary->is_full && site->is_mostly_calls)
			continue;
		if (!shown++) {
			rbp_sheet_styled(sheet, RBP_BOLD, "\n%8s %6s %6s  %s", "waiting", "busy", "state", "method");
			fputc('\n', sheet->out);
		}
		int used = fprintf(sheet->out, "%8s %5.1f%% %6s  ", rbp_duration_text(site->ns).text, percent,
				   rbp_state_names[site->state]);

		rbp_sheet_method(sheet, RBP_MAX(used, 0), site->place.name,
				 (struct rbp_sheet_place){ .file = site->place.file, .line = site->place.line });
	}
}
