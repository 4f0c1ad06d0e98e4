#include "ui/summary_waits.h"

#include <string.h>

#include "analysis/finding.h"
#include "base/units.h"
#include "ui/summary_tables.h"

#define ROWS 3
#define LEAST_PERCENT 10 /* of the busy time */

void rbp_summary_write_waits(const struct rbp_sheet *sheet, const json_t *summary, bool all)
{
	int64_t busy_ns = rbp_json_number(json_object_get(summary, "threads"), "busy_ns");
	json_t *row;
	size_t i;

	if (strcmp(rbp_json_text(json_object_get(summary, "methods"), "type"), "cpu") != 0)
		return;
	json_array_foreach(json_object_get(summary, "waits"), i, row)
	{
		double percent = rbp_percent(rbp_json_number(row, "ns"), busy_ns);

		if (!all && (i == ROWS || percent < LEAST_PERCENT))
			break;
		if (!i) {
			rbp_sheet_styled(sheet, RBP_BOLD, "\n%8s %6s %6s  %s", "waiting", "busy", "state", "method");
			fputc('\n', sheet->out);
		}
		int used = fprintf(sheet->out, "%8s %5.1f%% %6s  ", rbp_duration_text(rbp_json_number(row, "ns")).text,
				   percent, rbp_json_text(row, "state"));

		rbp_sheet_method(
			sheet, RBP_MAX(used, 0), rbp_json_text(row, "name"),
			(struct rbp_sheet_place){ rbp_json_text(row, "file"), rbp_json_number(row, "line"), NULL });
	}
}
