#include <errno.h>
#include <math.h>
#include <string.h>

#include "cmd/command.h"
#include "cmd/formats.h"
#include "cmd/inputs.h"
#include "cmd/shown_type.h"
#include "format/input.h"
#include "output/user_file.h"
#include "profile/statistics.h"
#include "profile/types.h"
#include "ui/diff_text.h"
#include "ui/html.h"

struct settings {
	struct rbp_selection selection;
	const char *format;
	char *output;
	double limit; /* negative without --fail-over */
	bool totals, all;
	struct rbp_profile *profiles[RBP_SIDES];
	struct rbp_diff diff;
};

static const char *format_choice(size_t index)
{
	static const char *const names[] = { "text", "html", NULL };

	return names[index];
}

static int parse_format(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	*(const char **)member = given->text;
	for (size_t i = 0; format_choice(i); i++)
		if (strcmp(given->text, format_choice(i)) == 0)
			return 0;
	return rbp_bad_value(given, "text or html", err);
}

/* Unlike a share of something, growth may be 0, or over 100. */
static int parse_limit(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	size_t length = strspn(given->text, "0123456789.");
	char *end;

	*(double *)member = strtod(given->text, &end);
	bool is_number = length && end == given->text + length;

	if (!is_number || (*end && strcmp(end + strspn(end, " "), "%") != 0))
		return rbp_bad_value(given, "a percentage, such as 10", err);
	return 0;
}

static const struct rbp_value_kind format_value = { .size = sizeof(char *), .parse = parse_format };
static const struct rbp_value_kind limit_value = { .size = sizeof(double), .parse = parse_limit };

static const struct rbp_setting rows[] = {
	{ .flag = "format",
	  .letter = 'f',
	  .argument = "FORMAT",
	  .kind = &format_value,
	  RBP_MEMBER(struct settings, format),
	  .help = "text (default), or html for a differential flame graph",
	  .choice = format_choice },
	{ RBP_OUTPUT_FLAG, .kind = &rbp_text_value, RBP_MEMBER(struct settings, output), .initial = "-",
	  .help = "write here instead of to standard output; .html sets the format" },
	{ .flag = "fail-over",
	  .argument = "PERCENT",
	  .kind = &limit_value,
	  RBP_MEMBER(struct settings, limit),
	  .help = "exit with 1 if the whole, or any method, grew by more than this\n"
		  "share of the whole before" },
	{ .flag = "totals",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct settings, totals),
	  .help = "compare sums instead of rates: for two runs of the same work" },
	{ .flag = "all",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct settings, all),
	  .help = "every change, not only the largest" },
	{ .include = &rbp_selection_settings, RBP_MEMBER(struct settings, selection) },
};

static const struct rbp_usage usage = {
	.synopsis = "rbperf diff BEFORE AFTER [OPTIONS]\n",
	.description = "Shows what got slower or faster, per second of recording. Needs no privileges.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 23,
	.examples = "rbperf diff before.pb.gz after.pb.gz -o diff.html\n"
		    "rbperf diff before.pb.gz after.pb.gz --type wall --endpoint 'OrdersController#checkout'\n"
		    "rbperf diff main.pb.gz branch.pb.gz --totals --fail-over 10\n",
	.operands = RBP_COMPLETE_FILE,
};

static void close_settings(struct settings *settings)
{
	rbp_diff_clear(&settings->diff);
	rbp_settings_clear(&usage.settings, settings);
	for (int i = 0; i < RBP_SIDES; i++)
		rbp_profile_free(&settings->profiles[i]);
}

static const char *type_name(const struct rbp_diff_side *side)
{
	return rbp_profile_text(side->profile, side->profile->types[side->type].name);
}

static const char *type_unit(const struct rbp_diff_side *side)
{
	return rbp_profile_text(side->profile, side->profile->types[side->type].unit);
}

/* The types of one side that have values on both. */
static uint32_t used_by_both(const struct rbp_profile *profile, const struct rbp_profile *other)
{
	uint32_t used = rbp_used_types(profile), others = rbp_used_types(other);

	for (uint32_t i = 0; i < profile->type_count; i++) {
		int type = rbp_profile_find_type(other, rbp_profile_text(profile, profile->types[i].name));

		if (type < 0 || !(others >> type & 1))
			used &= ~(1U << i);
	}
	return used;
}

/*
 * A run that broke must not pass for a fast one. In rbperf's own files a 0 was measured. In another tool's it may mean
 * that the type was not, which only values on the other side and a --type speak against.
 */
static int check_values(const struct settings *settings, int side, struct rbp_error *err)
{
	const struct rbp_diff_side *own = &settings->diff.sides[side], *other = &settings->diff.sides[!side];
	uint32_t used = rbp_used_types(own->profile);
	RBP_CLEANUP(rbp_free) char *fix = rbp_fix_for_empty_type(own->profile);

	if (!used || !rbp_used_types(other->profile))
		return rbp_fail(err, -ENODATA, "record it again", "%s has no samples", (used ? other : own)->name);
	bool has_values = used >> own->type & 1, other_has_values = rbp_used_types(other->profile) >> other->type & 1;
	bool zero_was_measured =
		rbp_stat_find(own->profile, RBP_STAT_FORMAT) || (settings->selection.type && other_has_values);

	if (has_values || zero_was_measured)
		return 0;
	return rbp_fail(err, -ENODATA, fix, "%s has no values of %s", own->name, type_name(own));
}

/* Brings both sides to one unit. */
static int reconcile(struct settings *settings, struct rbp_error *err)
{
	const struct rbp_diff_side *before = &settings->diff.sides[RBP_BEFORE],
				   *after = &settings->diff.sides[RBP_AFTER];

	if (!rbp_types_reconcile(settings->profiles[RBP_BEFORE], before->type, settings->profiles[RBP_AFTER],
				 after->type))
		return rbp_fail(err, -ERANGE, "round the counts that have fractions",
				"the counts are too large to be compared in fractions: they pass the limit of 2^63");
	if (strcmp(type_name(before), type_name(after)) == 0 && strcmp(type_unit(before), type_unit(after)) == 0)
		return 0;
	return rbp_fail(err, -EINVAL, "compare two files from one tool, or pass a --type that both have",
			"cannot compare %s in %s from %s with %s in %s from %s", type_name(before), type_unit(before),
			before->name, type_name(after), type_unit(after), after->name);
}

/* Returns RBP_GO_ON, or the status to exit with. */
static int load(const struct rbp_command *command, struct settings *settings, char *const *paths)
{
	struct rbp_diff_side *sides = settings->diff.sides;
	struct rbp_profile **profiles = settings->profiles;
	struct rbp_error err;

	for (int i = 0; i < RBP_SIDES; i++)
		if (rbp_inputs_load(&settings->selection, &paths[i], 1, &profiles[i], &err))
			return rbp_failure(&err);
	for (int i = 0; i < RBP_SIDES; i++) {
		const char *name = rbp_input_name(paths[i]);

		if (i == RBP_BEFORE && !(rbp_used_types(profiles[i]) >> profiles[i]->default_type & 1))
			rbp_selection_avoid_empty(&settings->selection, profiles[i],
						  used_by_both(profiles[i], profiles[!i]));
		int type = rbp_selection_type(&settings->selection, profiles[i],
					      i ? type_name(&sides[RBP_BEFORE]) : NULL, name, &err);

		if (type < 0)
			return rbp_usage_error(command, err.fix, "%s", err.cause);
		rbp_selection_show_endpoints(profiles[i], type);
		sides[i] = (struct rbp_diff_side){ .name = name, .profile = profiles[i], .type = type };
	}
	if (check_values(settings, RBP_BEFORE, &err) || check_values(settings, RBP_AFTER, &err))
		return rbp_failure(&err);
	return reconcile(settings, &err) ? rbp_failure(&err) : RBP_GO_ON;
}

static struct rbp_html_side html_side(const struct rbp_diff *diff, int which)
{
	const struct rbp_diff_side *side = &diff->sides[which];

	return (struct rbp_html_side){ .name = side->name,
				       .profile = side->profile,
				       .type = side->type,
				       .scale = side->scale,
				       .matches = diff->matching.of[which] };
}

static void write_html(const struct settings *settings, FILE *out)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes text = { 0 };
	struct rbp_sheet sheet = { .out = rbp_bytes_open(&text), .width = RBP_SHEET_PLAIN_WIDTH };

	rbp_diff_write(&sheet, &settings->diff, settings->all);
	fclose(sheet.out);
	rbp_html_write_diff(&(struct rbp_html_diff){ .before = html_side(&settings->diff, RBP_BEFORE),
						     .after = html_side(&settings->diff, RBP_AFTER),
						     .text = text.data },
			    out);
}

static int write_diff(const struct settings *settings, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;
	bool html = strcmp(settings->format, "html") == 0;
	int ret = rbp_user_file_open(&output, settings->output, html ? "html" : "diff", err);

	if (ret)
		return ret;
	struct rbp_sheet sheet = rbp_sheet_for(output.stream);

	if (html && (ret = rbp_output_format_check(rbp_output_format("html", err), output.stream, err)))
		return ret;
	if (html)
		write_html(settings, output.stream);
	else
		rbp_diff_write(&sheet, &settings->diff, settings->all);
	return rbp_output_commit(&output, err);
}

static int check_limit(const struct settings *settings, struct rbp_error *err)
{
	struct rbp_regression found;

	if (settings->limit < 0 || !rbp_diff_exceeds(&settings->diff, settings->limit, &found))
		return 0;
	const struct rbp_code_name *code = found.method ? &found.method->code : NULL;
	RBP_CLEANUP(rbp_free)
	char *place = code && code->tail && *code->file ? rbp_code_name_place(code, code->line) : NULL;
	RBP_CLEANUP(rbp_free)
	char *growth = isinf(found.percent) ? rbp_format("from nothing")
					    : rbp_format("by %.1f%% of the whole before", found.percent);
	return rbp_fail(err, -ERANGE, "see where with -o diff.html; if it is intended, raise --fail-over",
			"%s%s%.200s%s%.200s grew %s, which is over the limit of %g%%",
			type_name(&settings->diff.sides[RBP_BEFORE]), found.method ? " in " : "",
			code ? code->name : "", place ? " at " : "", place ?: "", growth, settings->limit);
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(close_settings) struct settings settings = { .limit = -1 };
	int status = rbp_parse_options(command, &settings, argc, argv);
	struct rbp_error err;

	if (status != RBP_GO_ON)
		return status;
	if (argc - optind != RBP_SIDES)
		return rbp_usage_error(command, "pass the profile from before, then the one from after",
				       "diff takes two profiles, not %d", argc - optind);
	if (!settings.format) {
		const struct rbp_output_format *named = rbp_output_format_for(settings.output, "summary", &err);

		if (!named)
			return rbp_usage_error(command, "end the name in .txt or .html, or pass -f", "%s", err.cause);
		settings.format = named->name;
	}
	if (rbp_user_file_check_inputs(settings.output, argv + optind, RBP_SIDES, &err))
		return rbp_usage_error(command, err.fix, "%s", err.cause);
	if (strcmp(settings.format, "html") != 0 && strcmp(settings.format, "text") != 0 &&
	    strcmp(settings.format, "summary") != 0)
		return rbp_usage_error(command, "end the name in .txt or .html, or pass -f",
				       "diff cannot write %s, as the name %s asks", settings.format, settings.output);
	if ((status = load(command, &settings, argv + optind)) != RBP_GO_ON)
		return status;
	rbp_diff_compare(&settings.diff, !settings.totals);
	return write_diff(&settings, &err) || check_limit(&settings, &err) ? rbp_failure(&err) : 0;
}

const struct rbp_command rbp_diff_command = {
	.name = "diff",
	.purpose = "show what got slower or faster between two profiles",
	.usage = &usage,
	.privileges = RBP_FOR_PATHS,
	.run = run,
};
