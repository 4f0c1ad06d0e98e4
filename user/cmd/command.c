#include "cmd/command.h"

#include <stdarg.h>

int rbp_failure(const struct rbp_error *err)
{
	rbp_log_error(err);
	return RBP_EXIT_FAILURE;
}

int rbp_usage_error(const struct rbp_command *command, const char *fix, const char *format, ...)
{
	struct rbp_error err;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(err.cause, sizeof(err.cause), format, arguments);
	va_end(arguments);
	if (fix && *fix)
		snprintf(err.fix, sizeof(err.fix), "%s", fix);
	else
		snprintf(err.fix, sizeof(err.fix), "see `rbperf %s --help`", command->name);
	rbp_log_error(&err);
	return RBP_EXIT_USAGE;
}

int rbp_parse_options(const struct rbp_command *command, void *values, int argc, char **argv)
{
	struct rbp_error err;
	int ret = rbp_flags_parse(command->usage, values, argc, argv, &err);

	if (ret == RBP_HELP_WANTED) {
		rbp_help_print(command->usage, stdout);
		return 0;
	}
	return ret ? rbp_usage_error(command, err.fix, "%s", err.cause) : RBP_GO_ON;
}
