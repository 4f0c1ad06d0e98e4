#include <string.h>

#include "cmd/commands.h"

static void print_help(void)
{
	puts("rbperf profiles running CRuby processes from outside, with eBPF.\n\n"
	     "Usage: rbperf COMMAND [OPTIONS]\n");
	for (const struct rbp_command *const *command = rbp_commands; *command; command++)
		printf("  %-10s %s\n", (*command)->name, (*command)->purpose);
	puts("\nStart with `sudo rbperf record -p PID`. `rbperf COMMAND --help` has the options.");
}

static const struct rbp_command *find_command(const char *name)
{
	const struct rbp_command *const *command = rbp_commands;

	while (*command && strcmp((*command)->name, name) != 0)
		command++;
	return *command;
}

static bool asks_for_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static int run(int argc, char **argv)
{
	struct rbp_error err;

	if (argc < 2) {
		rbp_error_set(&err, "try `sudo rbperf record -p PID`, or see `rbperf --help`", "no command given");
		rbp_log_error(&err);
		return RBP_EXIT_USAGE;
	}
	const struct rbp_command *command = find_command(argv[1]);

	if (command) {
		if (command->privileges)
			rbp_privileges_keep(command->privileges);
		return command->run(command, argc - 1, argv + 1);
	}
	if (asks_for_help(argv[1])) {
		print_help();
		return 0;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts("rbperf " RBP_VERSION);
		return 0;
	}
	rbp_error_set(&err, "see `rbperf --help`", "unknown command '%s'", argv[1]);
	rbp_log_error(&err);
	return RBP_EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status = run(argc, argv);
	struct rbp_error err;

	if (!fflush(stdout) && !ferror(stdout))
		return status;
	rbp_error_set(&err, "check where it goes", "cannot write to standard output: %m");
	return rbp_failure(&err);
}
