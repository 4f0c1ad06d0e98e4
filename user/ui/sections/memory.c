/* What was allocated, what is still alive, and what grew. */
#include <string.h>

#include "analysis/wording.h"
#include "base/text.h"
#include "ui/method_row.h"
#include "ui/sections/sections.h"

#define CLASSES_LISTED 5
#define MOST_FIGURES_WIDTH 30 /* however wide a row's figures get, its method keeps the room beyond this */
#define INDENT 2

static void write_sites(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const rbp_memory_sites *sites,
			size_t most)
{
	size_t count = rbp_summary_rows(summary, sites->count);
	RBP_CLEANUP(rbp_free) struct rbp_code_name *codes = rbp_alloc(count, sizeof(*codes));

	for (size_t i = 0; i < count; i++)
		codes[i] = rbp_code_name_at(rbp_place_of(summary->analysis.profile, sites->items[i].location));
	rbp_name_clashes_resolve(codes, count);
	for (size_t i = 0; i < count && i < most; i++) {
		int used = fprintf(sheet->out, "%13s %8s  ", rbp_count_text(sites->items[i].objects).text,
				   rbp_size_text(sites->items[i].bytes).text);

		rbp_method_row_end(sheet, RBP_MIN(RBP_MAX(used, 0), MOST_FIGURES_WIDTH), &codes[i]);
	}
}

/* As many as fit on one line, unless all are asked for. */
static void write_classes(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const char *heading,
			  const rbp_memory_classes *classes)
{
	RBP_CLEANUP(rbp_free) char *line = rbp_format("%s", heading);
	size_t listed = 0;

	for (; listed < classes->count && classes->items[listed].objects; listed++) {
		RBP_CLEANUP(rbp_free) char *name = rbp_name_text(classes->items[listed].name);
		RBP_CLEANUP(rbp_free)
		char *item = rbp_format("%s %s %s", listed ? "," : "", name,
					rbp_count_text(classes->items[listed].objects).text);

		if (listed && !summary->is_full) {
			bool fits = INDENT + rbp_text_width(line) + rbp_text_width(item) <= sheet->width;

			if (!fits || listed == CLASSES_LISTED)
				break;
		}
		rbp_sentence_add(&line, "%s", item);
	}
	if (!listed)
		return;
	fprintf(sheet->out, "%*s", INDENT, "");
	rbp_sheet_wrap(sheet, INDENT, "%s", line);
}

static void write_totals(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const char *heading,
			 const struct rbp_memory_totals *totals, size_t most_sites)
{
	rbp_sheet_styled(sheet, RBP_BOLD, "%s ", heading);
	rbp_sheet_wrap(sheet, strlen(heading) + 1, "%s objects, %s", rbp_count_text(totals->objects).text,
		       rbp_size_text(totals->bytes).text);
	write_sites(sheet, summary, &totals->sites, most_sites);
	write_classes(sheet, summary, "By class:", &totals->classes);
}

void rbp_section_memory(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const struct rbp_room *room)
{
	const struct rbp_memory *memory = &summary->analysis.memory;
	const struct rbp_growth *growth = &memory->growth;

	if (!memory->has_allocated && !memory->has_live)
		return;
	fputc('\n', sheet->out);
	if (memory->has_allocated)
		write_totals(sheet, summary, "Allocated", &memory->allocated, room->sites);
	if (memory->has_live)
		write_totals(sheet, summary, "Still alive", &memory->live, room->sites);
	if (growth->has_census)
		write_classes(sheet, summary, "Old objects gained:", &growth->classes);
	if (memory->has_live && !growth->sites.count)
		fprintf(sheet->out, "%*s%s\n", INDENT, "",
			growth->too_few_collections ? "Too few collections to judge growth."
						    : "No site grew steadily.");
}
