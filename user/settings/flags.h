/* A table of settings as the flags of a command. */
#pragma once
#include "settings/help.h"

#define RBP_HELP_WANTED 1

/*
 * Sets the defaults, takes the flags after argv[0], and runs the checks. Every command has -h and -v besides its own
 * flags. Returns 0 with `optind` at the operands, RBP_HELP_WANTED or -EINVAL. Clear the values in each case.
 */
int rbp_flags_parse(const struct rbp_usage *usage, void *values, int argc, char **argv, struct rbp_error *err);

/* Sets the level of the log to the row's `variant`. It has no member. */
extern const struct rbp_value_kind rbp_log_level_value;

/* Each is the start of a row. A command has a row for -v only to list it in its help. */
#define RBP_QUIET_FLAG \
	.flag = "quiet", .letter = 'q', .kind = &rbp_log_level_value, .variant = RBP_LOG_QUIET, \
	.help = "only warnings and errors"
#define RBP_VERBOSE_FLAG .flag = "verbose", .letter = 'v', .kind = &rbp_log_level_value, .variant = RBP_LOG_VERBOSE
