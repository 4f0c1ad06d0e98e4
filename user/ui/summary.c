#include "ui/summary.h"

#include <string.h>

#include "base/text.h"
#include "ui/sections/sections.h"

static rbp_section_writer *const sections[] = {
	rbp_section_heading, rbp_section_states, rbp_section_groups,   rbp_section_methods,
	rbp_section_waits,   rbp_section_memory, rbp_section_findings,
};

static void write_ending(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const char *written)
{
	RBP_CLEANUP(rbp_free) char *next = rbp_summary_command(summary, summary->next_arguments);

	if (written || next)
		fputc('\n', sheet->out);
	if (written) {
		RBP_CLEANUP(rbp_free) char *path = rbp_text_printable(written);

		fprintf(sheet->out, "Wrote %s\n", path);
	}
	if (next) {
		fputs("Next: ", sheet->out);
		rbp_sheet_command(sheet, strlen("Next: "), next);
	}
}

static void write_summary(const struct rbp_sheet *sheet, const struct rbp_summary *summary, const char *written)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		sections[i](sheet, summary);
	write_ending(sheet, summary, written);
}

void rbp_summary_write_with(const struct rbp_profile *profile, uint32_t type, struct rbp_summary_options options,
			    FILE *out)
{
	RBP_CLEANUP(rbp_summary_free) struct rbp_summary *summary = rbp_summary_new(profile, type, options.all);
	struct rbp_sheet sheet = rbp_sheet_for(out);

	write_summary(&sheet, summary, options.written);
}

void rbp_summary_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	rbp_summary_write_with(profile, type, (struct rbp_summary_options){ 0 }, out);
}

char *rbp_summary_plain_text(const struct rbp_summary *summary)
{
	char *text = NULL;
	size_t size;
	struct rbp_sheet sheet = { .out = rbp_allocated(open_memstream(&text, &size)), .width = RBP_SHEET_PLAIN_WIDTH };

	write_summary(&sheet, summary, NULL);
	fclose(sheet.out);
	return text;
}
