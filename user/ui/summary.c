#include "ui/summary.h"

#include <string.h>

#include "base/text.h"
#include "ui/sections/sections.h"

#define SCREEN_LINES 60 /* of RBP_SHEET_PLAIN_WIDTH columns; a narrower terminal needs more for the same */
#define ALL SIZE_MAX

static rbp_section_writer *const sections[] = {
	rbp_section_heading, rbp_section_states, rbp_section_capacity, rbp_section_groups,   rbp_section_calls,
	rbp_section_methods, rbp_section_waits,	 rbp_section_memory,   rbp_section_findings,
};

static const struct rbp_room full_room = { ALL, ALL, ALL, ALL, ALL, ALL, ALL, ALL, ALL };

/* A summary gets the first of these in which it fits the screen. Tables give way before findings and notes do. */
static const struct rbp_room rooms[] = {
	/* groups, calls, methods, waits, sites, findings, detailed findings, details, notes */
	{ 8, 5, 10, 3, 3, ALL, ALL, ALL, ALL }, { 8, 3, 3, 1, 1, ALL, ALL, ALL, ALL },
	{ 7, 3, 3, 1, 1, ALL, ALL, 3, ALL },	{ 7, 2, 2, 0, 0, ALL, ALL, 2, ALL },
	{ 4, 2, 2, 0, 0, ALL, ALL, 1, ALL },	{ 4, 2, 2, 0, 0, 8, 4, 1, 5 },
	{ 3, 0, 1, 0, 0, 4, 1, 1, 2 },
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

/* The caller frees it. */
static char *text_in(const struct rbp_room *room, struct rbp_sheet sheet, const struct rbp_summary *summary,
		     const char *written)
{
	char *text = NULL;
	size_t size;

	sheet.out = rbp_allocated(open_memstream(&text, &size));
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		sections[i](&sheet, summary, room);
	write_ending(&sheet, summary, written);
	fclose(sheet.out);
	return text;
}

static bool fits_screen(const char *text, size_t width)
{
	size_t lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines <= SCREEN_LINES * RBP_SHEET_PLAIN_WIDTH / RBP_MIN(width, RBP_SHEET_PLAIN_WIDTH);
}

/* Takes only its width and colour from the sheet. The caller frees it. */
static char *summary_text(struct rbp_sheet sheet, const struct rbp_summary *summary, const char *written)
{
	char *text = text_in(summary->is_full ? &full_room : rooms, sheet, summary, written);

	for (size_t i = 1; i < ARRAY_SIZE(rooms) && !summary->is_full && !fits_screen(text, sheet.width); i++) {
		free(text);
		text = text_in(&rooms[i], sheet, summary, written);
	}
	return text;
}

void rbp_summary_write_with(const struct rbp_profile *profile, uint32_t type, struct rbp_summary_options options,
			    FILE *out)
{
	RBP_CLEANUP(rbp_summary_free) struct rbp_summary *summary = rbp_summary_new(profile, type, options.all);
	RBP_CLEANUP(rbp_free) char *text = summary_text(rbp_sheet_for(out), summary, options.written);

	fputs(text, out);
}

void rbp_summary_write(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	rbp_summary_write_with(profile, type, (struct rbp_summary_options){ 0 }, out);
}

char *rbp_summary_plain_text(const struct rbp_summary *summary)
{
	return summary_text((struct rbp_sheet){ .width = RBP_SHEET_PLAIN_WIDTH }, summary, NULL);
}
