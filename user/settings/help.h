/* How a command is used, and its `--help`. */
#pragma once
#include "settings/setting.h"

/* Each text is whole lines, and each line ends with \n. */
struct rbp_usage {
	const char *synopsis; /* a line for each way to call it */
	const char *description;
	struct rbp_settings settings;
	int help_column; /* where the help of each flag starts */
	const char *notes; /* a paragraph after the flags; may be NULL */
	const char *examples;
	bool one_example; /* though it may have several lines */
	enum rbp_completion operands;
};

void rbp_help_print(const struct rbp_usage *usage, FILE *to);
/* A flag's help with its default filled in, or NULL if the row is hidden or no flag. The caller frees it. */
char *rbp_help_of(const struct rbp_listed_setting *listed);
