/* Whether more threads or processes would help. */
#include <string.h>

#include "ui/sections/sections.h"

static bool is_in_a_finding(const struct rbp_summary *summary, const struct rbp_capacity *capacity)
{
	RBP_VEC_EACH(finding, &summary->findings)
		if (finding->capacity == capacity)
			return true;
	return false;
}

void rbp_section_capacity(const struct rbp_sheet *sheet, const struct rbp_summary *summary,
			  const struct rbp_room *room __attribute__((unused)))
{
	RBP_VEC_EACH(capacity, &summary->analysis.capacities) {
		if (is_in_a_finding(summary, capacity))
			continue;
		rbp_sheet_styled(sheet, RBP_BOLD, "Capacity ");
		rbp_sheet_wrap(sheet, strlen("Capacity "), "of %s: %s", capacity->workers.server->name,
			       capacity->advice);
	}
}
