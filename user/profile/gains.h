/*
 * How many old objects each class gained or lost, as a profile's comments have it: `heap_growth.N` for the classes that
 * gained most and `heap_change.N` for the rest. Only gains and losses together add up over periods.
 */
#pragma once
#include "profile/coverage.h"
#include "profile/roster.h"

struct rbp_gain {
	const char *class_name;
	int64_t objects, bytes; /* negative for a loss */
};

/* Reads a process's "KEY=value", if it is one of these. The name is borrowed from it. */
bool rbp_gain_parse(const char *statistic, struct rbp_gain *gain);
/* Sorts the gains. `unlisted_loss` is the most that a class which is not among them can have lost. */
void rbp_gains_write(struct rbp_profile *profile, const struct rbp_process_name *process, struct rbp_gain *gains,
		     size_t count, int64_t unlisted_loss);
/* Whether the sizes of all of them add up to less than 2^63. */
bool rbp_gains_fit(const struct rbp_profile *profile);

/* Their sums over the inputs of a merge. */
struct rbp_gains {
	struct rbp_table processes, classes;
	struct rbp_pool names;
};

struct rbp_gains rbp_gains_new(void);
void rbp_gains_clear(struct rbp_gains *gains);
/* Whether rbp_gains_add() deals with this "KEY=value" of a process. */
bool rbp_gains_take(const char *statistic);
void rbp_gains_add(struct rbp_gains *gains, const struct rbp_roster *roster, const struct rbp_profile *input);
/* Adds the sums to the comments. Returns false if one is 2^63 or more. */
bool rbp_gains_finish(const struct rbp_gains *gains, struct rbp_profile *sum);
