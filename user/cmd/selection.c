#include "cmd/selection.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/shell.h"
#include "base/units.h"
#include "cmd/pid_flags.h"
#include "profile/states.h"
#include "settings/values.h"

static bool is_state(const char *text)
{
	for (size_t i = 0; i < RBP_STATES; i++)
		if (strcmp(rbp_state_names[i], text) == 0)
			return true;
	return false;
}

static bool is_id(const char *text)
{
	text += strncasecmp(text, "0x", 2) == 0 ? 2 : 0;
	return *text && !text[strspn(text, "0123456789abcdefABCDEF")];
}

/* Keeps the flag as it would be typed, for messages and for the profile's notes. */
static void remember(struct rbp_selection *selection, const struct rbp_given *given)
{
	rbp_shell_append(&selection->words, given->name);
	rbp_shell_append(&selection->words, given->text);
}

static int add_value(struct rbp_selection *selection, const struct rbp_given *given, struct rbp_error *err)
{
	enum rbp_filter_kind kind = given->setting->variant;
	int pid;

	RBP_VEC_PUSH(&selection->filter.values[kind], given->text);
	if (kind == RBP_FILTER_PID)
		return rbp_pid_value.parse(given, &pid, err);
	if (kind == RBP_FILTER_STATE && !is_state(given->text))
		return rbp_bad_value(
			given, "one of running, gc, runnable, gvl_wait, lock, io, sleep, wait, stopped and unknown",
			err);
	if (kind == RBP_FILTER_SPAN && !is_id(given->text))
		return rbp_bad_value(given, "a span or trace id, in hex or decimal", err);
	return *given->text ? 0 : rbp_bad_value(given, "a name", err);
}

/* A name may have commas in it. */
static int add_name(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	remember(member, given);
	return add_value(member, given, err);
}

static int add_list(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct rbp_selection *selection = member;
	struct rbp_given one = *given;

	remember(selection, given);
	for (const char *rest = given->text;; rest++) {
		rest += strspn(rest, " ");
		size_t length = strcspn(rest, ",");
		uint32_t id = rbp_pool_add(&selection->texts, rest, length);

		one.text = rbp_pool_at(&selection->texts, id)->bytes;
		if (add_value(selection, &one, err))
			return -EINVAL;
		rest += length;
		if (!*rest)
			return 0;
	}
}

/* A frame's name, such as `User#valid?` or `Hash#[]`, would mean something else as a regular expression. */
static char *as_pattern(const char *value)
{
	static const char names[] = "^(block \\([0-9]+ levels\\) in [[:alnum:]_:#.<>?! ]+|<top \\(required\\)>|"
				    "[[:alnum:]_:#. ]*([[:alnum:]_]\\?|[#.]\\[\\]=?|#(\\+@?|\\*\\*|\\||\\^)))$";
	char *pattern = rbp_alloc(2 * strlen(value) + 1, 1), *at = pattern;
	regex_t shape;

	regcomp(&shape, names, REG_EXTENDED | REG_NOSUB);
	bool is_name = regexec(&shape, value, 0, NULL, 0) == 0;

	regfree(&shape);
	for (; *value; value++) {
		if (is_name && strchr(".[()*+?|^", *value))
			*at++ = '\\';
		*at++ = *value;
	}
	return pattern;
}

static int add_focus(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct rbp_selection *selection = member;
	const char *value = given->text;
	RBP_CLEANUP(rbp_free) char *before = selection->pattern;
	RBP_CLEANUP(rbp_free) char *own = as_pattern(value);
	char reason[128];

	remember(selection, given);
	if (selection->filter.focus)
		regfree(&selection->focus);
	selection->pattern = before ? rbp_format("%s|%s", before, own) : rbp_format("%s", own);
	int ret = regcomp(&selection->focus, selection->pattern, REG_EXTENDED | REG_NOSUB);
	selection->filter.focus = ret ? NULL : &selection->focus;
	selection->filter.pattern = selection->pattern;
	if (!ret && !strstr(value, "\\d"))
		return 0;
	/* Left alone, \d would match the letter. */
	if (ret)
		regerror(ret, &selection->focus, reason, sizeof(reason));
	return rbp_fail(
		err, -EINVAL,
		"give --focus a POSIX extended regular expression, with \\ before any of [ ( * + ? that is meant "
		"literally",
		"bad value '%.200s' for --focus: %s", value, ret ? reason : "write [0-9] for \\d");
}

enum bound {
	FROM,
	TO,
};

static int set_bound(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct rbp_selection *selection = member;
	struct rbp_time_point *moment = given->setting->variant == FROM ? &selection->from : &selection->to;

	remember(selection, given);
	if (rbp_time_point_parse(given->text, (int64_t)rbp_clock_ns(CLOCK_REALTIME), moment))
		return rbp_bad_value(given, "a duration such as 10m, or a time such as 14:05 or '2026-03-01 14:05:30'",
				     err);
	return 0;
}

static int choose_by_id(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct rbp_request_choice *choice = &((struct rbp_selection *)member)->filter.requests;
	uint64_t id;

	remember(member, given);
	if (rbp_integer_parse(given->text, 0, INT64_MAX, &id))
		return rbp_bad_value(given,
				     "a request's number, as --slower-than 0 lists them; --span takes a trace id", err);
	choice->by_id = true;
	choice->id = (int64_t)id;
	return 0;
}

static int choose_by_duration(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	struct rbp_request_choice *choice = &((struct rbp_selection *)member)->filter.requests;
	struct rbp_time_point length;

	remember(member, given);
	/* Unlike rbp_duration_parse(), this takes 0. */
	if (rbp_time_point_parse(given->text, 0, &length) || length.kind != RBP_TIME_POINT_DURATION)
		return rbp_bad_value(given, "a duration such as 500ms or 2s, or 0 for every kept request", err);
	choice->by_duration = true;
	choice->slower_than_ns = length.ns;
	return 0;
}

/* It runs once for each filter's row. */
static void clear_filters(void *member)
{
	struct rbp_selection *selection = member;

	if (selection->filter.focus)
		regfree(&selection->focus);
	selection->filter.focus = NULL;
	rbp_filter_clear(&selection->filter);
	rbp_free(&selection->words);
	rbp_free(&selection->pattern);
	rbp_pool_clear(&selection->texts);
}

static const char *type_choice(size_t index)
{
	return index < RBP_TYPE_IDS ? rbp_sample_type_name(index) : NULL;
}

static const char *state_choice(size_t index)
{
	return index < RBP_STATES ? rbp_state_names[index] : NULL;
}

/* A filter adds to several members, so its kind takes the whole struct. */
#define WHOLE .size = sizeof(struct rbp_selection)

static const struct rbp_value_kind name_value = { WHOLE, .parse = add_name, .clear = clear_filters };
static const struct rbp_value_kind list_value = { WHOLE, .parse = add_list, .clear = clear_filters };
static const struct rbp_value_kind focus_value = { WHOLE, .parse = add_focus, .clear = clear_filters };
static const struct rbp_value_kind bound_value = { WHOLE, .parse = set_bound, .clear = clear_filters };
static const struct rbp_value_kind request_value = { WHOLE, .parse = choose_by_id, .clear = clear_filters };
static const struct rbp_value_kind slowness_value = { WHOLE, .parse = choose_by_duration, .clear = clear_filters };

static const struct rbp_setting rows[] = {
	{ .flag = "type",
	  .argument = "TYPE",
	  .kind = &rbp_text_value,
	  RBP_MEMBER(struct rbp_selection, type),
	  .help = "cpu (default), wall, samples, gvl_blame, lock_blame, gc_count,\n"
		  "alloc_objects, alloc_space, inuse_objects, inuse_space, requests,\n"
		  "request_time, queue_time, calls, call_time, kept_requests, kept_wall,\n"
		  "kept_blame or kept_calls",
	  .choice = type_choice },
	{ .heading = "Filters (a sample must pass each; one that is repeated takes any of its values):",
	  .flag = "pid",
	  .argument = "PID",
	  .kind = &list_value,
	  WHOLE,
	  .variant = RBP_FILTER_PID,
	  .help = "this process",
	  .completes = RBP_COMPLETE_PID },
	{ .flag = "thread",
	  .argument = "THREAD",
	  .kind = &name_value,
	  WHOLE,
	  .variant = RBP_FILTER_THREAD,
	  .help = "the thread with this name or id" },
	{ .flag = "state",
	  .argument = "STATE",
	  .kind = &list_value,
	  WHOLE,
	  .variant = RBP_FILTER_STATE,
	  .help = "running, gc, runnable, gvl_wait, lock, io, sleep, wait, stopped or unknown",
	  .choice = state_choice },
	{ .flag = "endpoint",
	  .argument = "NAME",
	  .kind = &name_value,
	  WHOLE,
	  .variant = RBP_FILTER_ENDPOINT,
	  .help = "this action or job, such as 'OrdersController#checkout'" },
	{ .flag = "span",
	  .argument = "ID",
	  .kind = &list_value,
	  WHOLE,
	  .variant = RBP_FILTER_SPAN,
	  .help = "this span, local root span or trace" },
	{ .flag = "victim",
	  .argument = "NAME",
	  .kind = &name_value,
	  WHOLE,
	  .variant = RBP_FILTER_VICTIM,
	  .help = "blame for the waits of this endpoint or thread" },
	{ .flag = "service",
	  .argument = "NAME",
	  .kind = &name_value,
	  WHOLE,
	  .variant = RBP_FILTER_SERVICE,
	  .help = "this service, in a directory of the agent's" },
	{ .flag = "focus",
	  .argument = "REGEX",
	  .kind = &focus_value,
	  WHOLE,
	  .help = "stacks with a frame whose name or file matches" },
	{ .flag = "from",
	  .argument = "TIME",
	  .kind = &bound_value,
	  WHOLE,
	  .variant = FROM,
	  .help = "14:05, '2026-03-01 14:05:30', or a duration: for a directory that\n"
		  "long ago, for a --timeline file that long after its start" },
	{ .flag = "to",
	  .argument = "TIME",
	  .kind = &bound_value,
	  WHOLE,
	  .variant = TO,
	  .help = "the end, written as for --from" },
};

const struct rbp_settings rbp_selection_settings = { RBP_ROWS(rows) };

static const struct rbp_setting request_rows[] = {
	{ .heading = "Requests and jobs that kept their stacks (in formats other than summary, these are filters):",
	  .flag = "request",
	  .argument = "ID",
	  .kind = &request_value,
	  WHOLE,
	  .help = "tell what this one did, in order" },
	{ .flag = "slower-than",
	  .argument = "TIME",
	  .kind = &slowness_value,
	  WHOLE,
	  .help = "list those that took longer, such as 500ms; 0 lists all" },
};

const struct rbp_settings rbp_request_choice_settings = { RBP_ROWS(request_rows) };
