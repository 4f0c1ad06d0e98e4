/* What the commands share: their shape, the parsing of their flags, and exit statuses. */
#pragma once
#include <unistd.h>

#include "base/privileges.h"
#include "settings/flags.h"
#include "settings/values.h"

#define RBP_EXIT_FAILURE 1
#define RBP_EXIT_USAGE 2
/* In place of an exit status: the command goes on. */
#define RBP_GO_ON (-1)

struct rbp_command {
	const char *name, *purpose;
	const struct rbp_usage *usage;
	uint64_t privileges; /* all others are given up before it runs; with 0 it sees to that itself */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(const struct rbp_command *command, int argc, char **argv);
};

/* As rbp_flags_parse(), but returns RBP_GO_ON, or else the status to exit with, having printed the help or the error.
 */
int rbp_parse_options(const struct rbp_command *command, void *values, int argc, char **argv);

/* Each prints the error and gives the status. A usage error without a fix points to the command's help. */
int rbp_usage_error(const struct rbp_command *command, const char *fix, const char *format, ...) RBP_PRINTF(3, 4);
int rbp_failure(const struct rbp_error *err);
