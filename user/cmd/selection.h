/* The options that `report` and `diff` share: which samples, and which of their values. */
#pragma once
#include "base/moment.h"
#include "cmd/command.h"
#include "profile/filter.h"

enum {
	RBP_OPTION_FILTER = 256, /* plus an rbp_filter_kind */
	RBP_OPTION_FOCUS = RBP_OPTION_FILTER + RBP_FILTER_KINDS,
	RBP_OPTION_FROM,
	RBP_OPTION_TO,
	RBP_OPTION_TYPE,
	RBP_OPTION_OWN, /* the first that a command may use */
};

#define RBP_SELECTION_OPTIONS \
	{ "pid", required_argument, NULL, RBP_OPTION_FILTER + RBP_FILTER_PID }, \
		{ "thread", required_argument, NULL, RBP_OPTION_FILTER + RBP_FILTER_THREAD }, \
		{ "state", required_argument, NULL, RBP_OPTION_FILTER + RBP_FILTER_STATE }, \
		{ "endpoint", required_argument, NULL, RBP_OPTION_FILTER + RBP_FILTER_ENDPOINT }, \
		{ "span", required_argument, NULL, RBP_OPTION_FILTER + RBP_FILTER_SPAN }, \
		{ "victim", required_argument, NULL, RBP_OPTION_FILTER + RBP_FILTER_VICTIM }, \
		{ "service", required_argument, NULL, RBP_OPTION_FILTER + RBP_FILTER_SERVICE }, \
		{ "focus", required_argument, NULL, RBP_OPTION_FOCUS }, \
		{ "from", required_argument, NULL, RBP_OPTION_FROM }, \
		{ "to", required_argument, NULL, RBP_OPTION_TO }, \
	{ \
		"type", required_argument, NULL, RBP_OPTION_TYPE \
	}

#define RBP_SELECTION_HELP \
	"      --type TYPE      cpu (default), wall, samples, gvl_blame, lock_blame, gc_count,\n" \
	"                       alloc_objects, alloc_space, inuse_objects or inuse_space\n" \
	"\n" \
	"Filters (a sample must pass each; one that is repeated takes any of its values):\n" \
	"      --pid PID        this process\n" \
	"      --thread THREAD  the thread with this name or id\n" \
	"      --state STATE    running, gc, runnable, gvl_wait, lock, io, sleep, wait, stopped or unknown\n" \
	"      --endpoint NAME  this action or job, such as 'OrdersController#checkout'\n" \
	"      --span ID        this span, local root span or trace\n" \
	"      --victim NAME    blame for the waits of this endpoint or thread\n" \
	"      --service NAME   this service, in a directory of the agent's\n" \
	"      --focus REGEX    stacks with a frame whose name or file matches\n" \
	"      --from TIME      14:05, '2026-03-01 14:05:30', or a duration: for a directory that\n" \
	"                       long ago, for a --timeline file that long after its start\n" \
	"      --to TIME        the end, written as for --from\n"

/* A zeroed one selects everything. */
struct rbp_selection {
	struct rbp_filter filter;
	struct rbp_moment from, to;
	const char *type; /* NULL if none was given */
	char *words; /* the filters as they would be typed; NULL if there are none */
	char *pattern;
	regex_t focus;
	struct rbp_pool texts;
};

/* For a command's take(). */
bool rbp_selection_take(struct rbp_selection *selection, int option, const char *value, struct rbp_error *err);
void rbp_selection_clear(struct rbp_selection *selection);

/* The type that was asked for, or else `usual` (which may be NULL), or what suits the filters. -1 with err filled. */
int rbp_selection_type(const struct rbp_selection *selection, const struct rbp_profile *profile, const char *usual,
		       const char *name, struct rbp_error *err);
/*
 * Another tool's default type may be one that it did not measure. If so, this makes a type with values the default, and
 * leaves a note. `used` has a bit for each type that will do.
 */
void rbp_selection_avoid_empty(const struct rbp_selection *selection, struct rbp_profile *profile, uint32_t used);
/* The fix for a type that is empty, which names those that are not. The caller frees it. */
char *rbp_fix_for_empty_type(const struct rbp_profile *profile);
