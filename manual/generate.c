/*
 * Makes the man page or a shell's completion from the commands' tables of settings. It is run by the build, and is not
 * installed. It copies a template, with the version for @VERSION@, the commands' names for @NAMES@, and each command's
 * part for the line @COMMANDS@.
 *
 * Usage: generate man|bash|zsh < TEMPLATE
 */
#include <string.h>

#include "base/file.h"
#include "cmd/commands.h"

/* The flags that a command's help lists. */
static struct rbp_setting_list listed_flags(const struct rbp_command *command)
{
	struct rbp_setting_list list = rbp_settings_list(&command->usage->settings);
	size_t kept = 0;

	RBP_VEC_EACH(listed, &list)
		if (listed->help)
			list.items[kept++] = *listed;
	list.count = kept;
	return list;
}

/* The caller frees it. */
static char *help_on_one_line(const struct rbp_listed_setting *listed)
{
	char *help = rbp_help_of(listed);

	for (char *at = help; (at = strchr(at, '\n'));)
		*at = ' ';
	return help;
}

static void print_choices(const struct rbp_setting *row)
{
	for (size_t i = 0; row->choice(i); i++)
		printf("%s%s", i ? " " : "", row->choice(i));
}

/* As the templates of both shells name them. */
static const char *operands_of(const struct rbp_command *command)
{
	enum rbp_completion operands = command->usage->operands;

	return operands == RBP_COMPLETE_COMMAND ? "command" : operands == RBP_COMPLETE_FILE ? "files" : "none";
}

/* Up to the end of the text's first line, with `code` in bold. */
static void print_roff(const char *text)
{
	bool in_code = false;

	fputs("\\&", stdout);
	for (; *text && *text != '\n'; text++) {
		in_code ^= *text == '`';
		if (*text == '`')
			fputs(in_code ? "\\fB" : "\\fR", stdout);
		else if (*text == '\\')
			fputs("\\e", stdout);
		else if (*text == '-')
			fputs("\\-", stdout);
		else if (*text == '\'')
			fputs("\\(aq", stdout);
		else
			putchar(*text);
	}
}

static void print_man_lines(const char *lines)
{
	for (const char *line = lines; *line; line += *line == '\n') {
		print_roff(line);
		putchar('\n');
		line += strcspn(line, "\n");
	}
}

static void print_man_paragraph(const char *lines)
{
	if (!lines)
		return;
	puts(".PP");
	print_man_lines(lines);
}

static void print_man_flag(const struct rbp_listed_setting *listed)
{
	const struct rbp_setting *row = listed->setting;
	RBP_CLEANUP(rbp_free) char *flag = rbp_format("--%s", row->flag);
	RBP_CLEANUP(rbp_free) char *help = help_on_one_line(listed);

	print_man_paragraph(row->heading);
	puts(".TP");
	if (row->letter)
		printf("\\fB\\&\\-%c\\fR, ", row->letter);
	fputs("\\fB", stdout);
	print_roff(flag);
	fputs("\\fR", stdout);
	if (row->argument)
		printf(" \\fI%s\\fR", row->argument);
	putchar('\n');
	print_man_lines(help);
}

static void print_man(const struct rbp_command *command)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list flags = listed_flags(command);
	const struct rbp_usage *usage = command->usage;

	printf(".SS %s\n", command->name);
	for (const char *line = usage->synopsis; *line; line = strchr(line, '\n') + 1) {
		fputs(line == usage->synopsis ? "\\fB" : ".br\n\\fB", stdout);
		print_roff(line);
		puts("\\fR");
	}
	print_man_paragraph(usage->description);
	RBP_VEC_EACH(listed, &flags)
		print_man_flag(listed);
	print_man_paragraph(usage->notes);
	puts(".PP\n.RS 4\n.EX");
	print_man_lines(usage->examples);
	puts(".EE\n.RE");
}

/* An entry of the template's `values`. */
static void print_bash_value(const char *flag, const struct rbp_setting *row)
{
	static const char *const words[] = { [RBP_COMPLETE_NOTHING] = "OTHER",
					     [RBP_COMPLETE_FILE] = "FILE",
					     [RBP_COMPLETE_DIRECTORY] = "DIR",
					     [RBP_COMPLETE_PID] = "PID" };

	printf("\t\tvalues[%s]='", flag);
	if (row->choice)
		print_choices(row);
	else
		fputs(words[row->completes], stdout);
	puts("'");
}

static void print_bash(const struct rbp_command *command)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list flags = listed_flags(command);

	printf("\t%s)\n\t\toperands='%s'\n", command->name, operands_of(command));
	RBP_VEC_EACH(listed, &flags) {
		const struct rbp_setting *row = listed->setting;
		RBP_CLEANUP(rbp_free) char *flag = rbp_format("--%s", row->flag);

		if (row->argument)
			print_bash_value(flag, row);
		if (row->argument && row->letter)
			print_bash_value((char[]){ '-', row->letter, 0 }, row);
	}
	fputs("\t\tflags='--help", stdout);
	RBP_VEC_EACH(listed, &flags)
		printf(" --%s", listed->setting->flag);
	puts("'\n\t\t;;");
}

/* For use inside single quotes. A backslash goes before each of the `special` characters. */
static void print_zsh_text(const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\"'\"'", stdout);
		else
			printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
	}
}

/* A spec for zsh's _arguments. `joiner` says how a value may follow the flag. */
static void print_zsh_spec(const char *flag, const char *joiner, const struct rbp_listed_setting *listed)
{
	static const char *const actions[] = { [RBP_COMPLETE_NOTHING] = " ",
					       [RBP_COMPLETE_FILE] = "_files",
					       [RBP_COMPLETE_DIRECTORY] = "_files -/",
					       [RBP_COMPLETE_PID] = "_pids" };
	const struct rbp_setting *row = listed->setting;
	RBP_CLEANUP(rbp_free) char *help = help_on_one_line(listed);

	printf("\t'*%s%s[", flag, row->argument ? joiner : "");
	print_zsh_text(help, "[]\\");
	putchar(']');
	if (row->choice) {
		printf(":%s:(", row->argument);
		print_choices(row);
		putchar(')');
	} else if (row->argument) {
		printf(":%s:%s", row->argument, actions[row->completes]);
	}
	puts("'");
}

static void print_zsh(const struct rbp_command *command)
{
	RBP_CLEANUP(rbp_setting_list_free) struct rbp_setting_list flags = listed_flags(command);

	printf("subcommands+=('%s:", command->name);
	print_zsh_text(command->purpose, "");
	printf("')\n[[ $words[2] == %s ]] && operands=%s specs=(\n", command->name, operands_of(command));
	RBP_VEC_EACH(listed, &flags) {
		RBP_CLEANUP(rbp_free) char *flag = rbp_format("--%s", listed->setting->flag);

		if (listed->setting->letter)
			print_zsh_spec((char[]){ '-', listed->setting->letter, 0 }, "+", listed);
		print_zsh_spec(flag, "=", listed);
	}
	puts(")");
}

static void fill_in(const char *text, void (*print_command)(const struct rbp_command *))
{
	while (*text) {
		if (rbp_starts_with(text, "@VERSION@")) {
			fputs(RBP_VERSION, stdout);
			text += strlen("@VERSION@");
		} else if (rbp_starts_with(text, "@NAMES@")) {
			for (size_t i = 0; rbp_commands[i]; i++)
				printf("%s%s", i ? " " : "", rbp_commands[i]->name);
			text += strlen("@NAMES@");
		} else if (rbp_starts_with(text, "@COMMANDS@\n")) {
			for (size_t i = 0; rbp_commands[i]; i++)
				print_command(rbp_commands[i]);
			text += strlen("@COMMANDS@\n");
		} else {
			putchar(*text++);
		}
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*print_command)(const struct rbp_command *command);
	} forms[] = { { "man", print_man }, { "bash", print_bash }, { "zsh", print_zsh } };
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_error err;

	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(forms); i++) {
		if (strcmp(argv[1], forms[i].name) != 0)
			continue;
		if (rbp_file_read("-", 1 << 20, &text, &err))
			return rbp_failure(&err);
		fill_in(text.data, forms[i].print_command);
		return fflush(stdout) || ferror(stdout) ? RBP_EXIT_FAILURE : 0;
	}
	fputs("Usage: generate man|bash|zsh < TEMPLATE\n", stderr);
	return RBP_EXIT_USAGE;
}
