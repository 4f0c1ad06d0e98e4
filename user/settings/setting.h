/*
 * Each setting is one row of a table. The row gives its flag, its key in the agent's config file, or both, and
 * everything else follows from it: parsing (flags.h, keys.h), `--help` (help.h), `agent --check`, and the man page and
 * completions (manual/generate.c).
 *
 * A table describes one struct, and each row names a member. Functions take the table and a pointer to such a struct.
 */
#pragma once
#include "base/log.h"
#include "base/vec.h"

struct rbp_setting;
struct rbp_settings;

enum rbp_source {
	RBP_FROM_FLAG,
	RBP_FROM_CONFIG,
};

/* A value as the user gave it. */
struct rbp_given {
	const struct rbp_setting *setting;
	enum rbp_source source;
	const char *name; /* for messages: "-F", "--max-frames" or "max_frames" */
	const char *text; /* a flag without a value gives "yes", or "no" if it starts with --no- */
	const char *next_word; /* of the command line, or NULL */
};

/* A kind of value, such as a time. values.h has the common ones. */
struct rbp_value_kind {
	size_t size; /* of the member */
	int (*parse)(const struct rbp_given *given, void *member, struct rbp_error *err);
	/* Writes the lines of a config file that `parse` would read back. NULL if there are none. */
	void (*print)(const char *key, const void *member, FILE *to);
	void (*clear)(void *member); /* NULL if it owns no memory */
	bool repeats; /* a config file may have the key more than once */
};

/* What a shell offers for a flag's value, or for a command's operands. */
enum rbp_completion {
	RBP_COMPLETE_NOTHING,
	RBP_COMPLETE_FILE,
	RBP_COMPLETE_DIRECTORY,
	RBP_COMPLETE_PID,
	RBP_COMPLETE_COMMAND, /* operands only: a command to run, after -- */
};

/* The tag of an engine's or a feature's setting that `top` takes as well as `record`. */
#define RBP_IN_TOP (1U << 31)

struct rbp_setting {
	const char *flag; /* without its dashes; NULL if it is only a key */
	const char *argument; /* what help calls the flag's value; NULL if it takes none */
	const char *key; /* NULL if it is only a flag */
	char letter; /* of a short flag, or 0 */
	unsigned int tags; /* for a table's `only` */

	const struct rbp_value_kind *kind;
	size_t offset, size; /* set both with RBP_MEMBER() */
	uint64_t least, most; /* for a kind that has bounds */
	const char *initial; /* the default, as it would be typed; NULL leaves the member alone */
	const char *expected; /* finishes "give NAME ..." for a bad value; NULL for the kind's own words */

	const char *help; /* %s is the default, and \n breaks the line; NULL hides the flag */
	const char *brief_help; /* takes its place where rows are chosen by tag; may be NULL */
	const char *heading; /* starts a new group of flags in the help; may be NULL */
	const char *(*choice)(size_t index); /* the words that a shell offers, up to the first NULL; may be NULL */
	enum rbp_completion completes; /* what it offers otherwise */

	int variant; /* tells apart the rows of a kind that serves several */

	/* A row with only this and RBP_MEMBER() stands for all the rows of another table, which describes that member.
	 */
	const struct rbp_settings *include;
};

#define RBP_MEMBER(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

/* What a table's check may ask and tell. */
struct rbp_cross_check {
	enum rbp_source source;
	const struct rbp_settings *outermost; /* the command's or the section's table, and its struct */
	const void *outermost_values;
	const char *blamed_key; /* a check that fails may set this, for the error to name that key's line */
};

struct rbp_settings {
	const struct rbp_setting *rows;
	size_t count; /* set both with RBP_ROWS() */
	unsigned int only; /* if not 0, rows without this tag are left out, also those of included tables */
	const char *key_order; /* keys that are listed and printed first, with a space between; may be NULL */
	/* Runs after the last value, for what no single one shows. It may turn on what another implies. May be NULL. */
	int (*check)(void *values, struct rbp_cross_check *check, struct rbp_error *err);
};

#define RBP_ROWS(array) .rows = (array), .count = ARRAY_SIZE(array)

/* A table's rows with every include expanded. */
struct rbp_setting_list {
	struct rbp_listed_setting {
		const struct rbp_setting *setting;
		size_t offset; /* in the outermost struct */
		const char *help;
	} * items;
	size_t count, capacity;
};

struct rbp_setting_list rbp_settings_list(const struct rbp_settings *settings);
void rbp_setting_list_free(struct rbp_setting_list *list);

/* Gives each member its row's default. The struct must have been zeroed. */
void rbp_settings_init(const struct rbp_settings *settings, void *values);
/* Runs the check of each included table, and then the table's own. The caller sets only `check->source`. */
int rbp_settings_check(const struct rbp_settings *settings, void *values, struct rbp_cross_check *check,
		       struct rbp_error *err);
/* Frees what the members own. */
void rbp_settings_clear(const struct rbp_settings *settings, void *values);

/* For a kind's `parse`. `expected` finishes "give NAME ...", unless the row has its own words. Returns -EINVAL. */
int rbp_bad_value(const struct rbp_given *given, const char *expected, struct rbp_error *err);
