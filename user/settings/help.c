#include "settings/help.h"

#include <string.h>

char *rbp_help_of(const struct rbp_listed_setting *listed)
{
	const char *help = listed->help, *blank = help ? strstr(help, "%s") : NULL;

	if (!blank)
		return help ? rbp_format("%s", help) : NULL;
	return rbp_format("%.*s%s%s", (int)(blank - help), help, listed->setting->initial, blank + strlen("%s"));
}

/* The first line goes where the cursor is, and the others are indented. */
static void print_lines(const char *text, int indent, FILE *to)
{
	for (const char *line = text; *line;) {
		size_t length = strcspn(line, "\n");

		fprintf(to, "%*s%.*s\n", line == text ? 0 : indent, "", (int)length, line);
		line += length + (line[length] == '\n');
	}
}

static void print_flag(const struct rbp_setting *row, const char *help, int column, FILE *to)
{
	int width =
		row->letter ? fprintf(to, "  -%c, --%s", row->letter, row->flag) : fprintf(to, "      --%s", row->flag);

	if (row->argument)
		width += fprintf(to, " %s", row->argument);
	if (width >= column) {
		fputc('\n', to);
		width = 0;
	}
	fprintf(to, "%*s", column - width, "");
	print_lines(help, column, to);
}

void rbp_help_print(const struct rbp_usage *usage, FILE *to)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list list = rbp_settings_list(&usage->settings);

	print_lines(usage->synopsis, fprintf(to, "Usage: "), to);
	fprintf(to, "\n%s%s", usage->description, list.count ? "\n" : "");
	RBP_VEC_EACH(listed, &list) {
		RBP_CLEANUP(rbp_free) char *help = rbp_help_of(listed);

		if (listed->setting->heading)
			fprintf(to, "\n%s\n", listed->setting->heading);
		if (help)
			print_flag(listed->setting, help, usage->help_column, to);
	}
	if (usage->notes)
		fprintf(to, "\n%s", usage->notes);
	fputs(usage->one_example ? "\nExample:\n" : "\nExamples:\n", to);
	print_lines(usage->examples, fprintf(to, "  "), to);
}
