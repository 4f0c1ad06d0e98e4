#include <string.h>
#include <unistd.h>

#include "cmd/command.h"
#include "cmd/formats.h"
#include "cmd/inputs.h"
#include "cmd/report_by.h"
#include "cmd/report_requests.h"
#include "cmd/shown_type.h"
#include "format/input.h"
#include "format/partial.h"
#include "output/user_file.h"
#include "profile/statistics.h"
#include "profile/types.h"
#include "ui/summary.h"

struct settings {
	struct rbp_selection selection;
	const struct rbp_output_format *format;
	struct output_flag {
		const char *path, *next_word; /* the second, of the command line, may be NULL */
	} output;
	const struct rbp_row_kind *by; /* or NULL */
	bool all;
};

static int parse_output(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	(void)err;
	*(struct output_flag *)member = (struct output_flag){ .path = given->text, .next_word = given->next_word };
	return 0;
}

static const struct rbp_value_kind output_value = { .size = sizeof(struct output_flag), .parse = parse_output };

static const struct rbp_setting rows[] = {
	{ RBP_FORMAT_FLAG, RBP_MEMBER(struct settings, format),
	  .help = "summary (default), json, html, folded, speedscope, timeline,\n"
		  "pprof or datadog" },
	{ RBP_OUTPUT_FLAG, .kind = &output_value, RBP_MEMBER(struct settings, output), .initial = "-",
	  .help = "write here instead of to standard output; without -f, .html, .json,\n"
		  ".folded, .speedscope.json, .timeline.json or .pb.gz sets the format" },
	{ .flag = "by",
	  .argument = "ROW",
	  .kind = &rbp_row_kind_value,
	  RBP_MEMBER(struct settings, by),
	  .help = "call: in place of the summary, every call to a dependency by its line",
	  .choice = rbp_row_kind_choice },
	{ .flag = "all",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct settings, all),
	  .help = "every row of the summary's tables; every step and call of a request" },
	{ .include = &rbp_selection_settings, RBP_MEMBER(struct settings, selection) },
	{ .include = &rbp_request_choice_settings, RBP_MEMBER(struct settings, selection) },
};

static const struct rbp_usage usage = {
	.synopsis = "rbperf report [FILE...] [OPTIONS]\n",
	.description = "Shows, filters, merges or converts profiles: pprof or folded files from any tool "
		       "(default\n" RBP_DEFAULT_PROFILE
		       "; - is standard input), or a directory of the agent's. Needs no privileges.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 23,
	.examples = "rbperf report -o app.html\n"
		    "rbperf report --state lock --endpoint 'OrdersController#checkout'\n"
		    "rbperf report --by call --endpoint 'OrdersController#index'\n"
		    "rbperf report --slower-than 500ms\n"
		    "rbperf report --type gvl_blame --victim 'HealthController#ping'\n"
		    "rbperf report /var/lib/rbperf/profiles --from 10m --to 5m\n"
		    "rbperf report web1.pb.gz web2.pb.gz -f folded | flamegraph.pl > app.svg\n",
	.operands = RBP_COMPLETE_FILE,
};

static void close_settings(struct settings *settings)
{
	rbp_settings_clear(&usage.settings, settings);
}

/* A summary that is narrowed to some waits should say who caused them, unless blame itself was asked for. */
static bool explains_waits(const struct settings *settings)
{
	const struct rbp_selection *selection = &settings->selection;

	return settings->format->write_in_full && !selection->filter.values[RBP_FILTER_VICTIM].count &&
	       !(selection->type && rbp_ends_with(selection->type, "_blame"));
}

static void warn_if_empty(const struct rbp_profile *profile, uint32_t type, uint32_t used)
{
	const char *name = rbp_profile_text(profile, profile->types[type].name);
	const char *empty = rbp_stat_text(profile, RBP_STAT_EMPTY_DEFAULT_TYPE);

	if (used >> type & 1 && empty)
		rbp_info("The default sample type, %s, is empty: showing %s.", empty, name);
	if (used >> type & 1 || !used)
		return;
	RBP_CLEANUP(rbp_free) char *fix = rbp_fix_for_empty_type(profile);

	rbp_warn(fix, "no samples have any %s", name);
}

/* Making FILE of FILE.partial does what `record` would have done. */
static bool finishes_recording(const struct settings *settings, char *const *paths, size_t count)
{
	return count == 1 && rbp_starts_with(paths[0], settings->output.path) &&
	       rbp_ends_with(paths[0], RBP_PARTIAL_SUFFIX);
}

/* The summary and the page have notes on these. */
static void warn_if_left_out(const struct settings *settings, const struct rbp_profile *profile, uint32_t type)
{
	const struct rbp_output_format *format = settings->format;
	bool has_all_types = strcmp(format->name, "pprof") == 0;
	uint32_t shown = format->binary || format->write_in_full ? 0 : 1U << type;

	if (!settings->selection.words)
		return;
	if ((has_all_types || rbp_count_types(profile) & shown) && rbp_stat_number(profile, RBP_STAT_UNCOUNTED_INPUTS))
		rbp_info("Counts of requests are left out: only --endpoint, --pid and --service can filter them.");
	if ((has_all_types || rbp_call_types(profile) & shown) &&
	    rbp_stat_number(profile, RBP_STAT_INPUTS_WITHOUT_CALLS))
		rbp_info("Calls are left out: only --endpoint, --pid, --service and --focus can filter them.");
}

/* `loaded` is the profile that `shown` is a view of; or NULL. */
static void write_report(const struct settings *settings, const struct rbp_profile *loaded,
			 const struct rbp_profile *shown, uint32_t type, FILE *out)
{
	const struct rbp_output_format *format = settings->format;
	struct rbp_request_choice choice = settings->selection.filter.requests;

	if (settings->by && format->write == rbp_summary_write) {
		settings->by->write(shown, settings->all, out);
	} else if (loaded && format->write_requests) {
		RBP_CLEANUP(rbp_chosen_requests_clear)
		struct rbp_chosen_requests chosen =
			rbp_chosen_requests_of(loaded, choice, settings->all && choice.by_id);

		format->write_requests(&chosen, shown, type, settings->all, out);
	} else {
		(settings->all && format->write_in_full ? format->write_in_full : format->write)(shown, type, out);
	}
}

static int report(const struct rbp_command *command, const struct settings *settings, char *const *paths, size_t count)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = NULL;
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *loaded = NULL;
	RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;
	const struct rbp_output_format *format = settings->format;
	struct rbp_error err;

	if (rbp_inputs_load(&settings->selection, paths, count, &profile, &err))
		return rbp_failure(&err);
	if (rbp_filter_chooses_requests(&settings->selection.filter)) {
		loaded = RBP_TAKE(profile);
		if (rbp_report_requests_view(&settings->selection, format, loaded, &profile, &err))
			return rbp_failure(&err);
	}
	if (settings->by && settings->by->check(profile, &err))
		return rbp_failure(&err);
	uint32_t used = rbp_used_types(profile);

	/* These formats have every type. */
	if (!format->binary)
		rbp_selection_avoid_empty(&settings->selection, profile, used);
	int type = rbp_selection_type(&settings->selection, profile, format->type,
				      count == 1 ? rbp_input_name(paths[0]) : "the merged profile", &err);
	if (type < 0)
		return rbp_usage_error(command, err.fix, "%s", err.cause);
	warn_if_left_out(settings, profile, type);
	if (!format->binary && !settings->by) {
		warn_if_empty(profile, type, used);
		rbp_selection_show_endpoints(profile, type);
	}
	if (rbp_user_file_open(&output, settings->output.path, format->name, &err) ||
	    (!finishes_recording(settings, paths, count) &&
	     rbp_user_file_check_recording(settings->output.path, &err)) ||
	    rbp_output_format_check(format, output.stream, &err))
		return rbp_failure(&err);
	if (format->binary)
		rbp_user_file_note_copy(profile);
	write_report(settings, loaded, profile, type, output.stream);
	if (rbp_output_commit(&output, &err))
		return rbp_failure(&err);
	if (output.directory >= 0 && rbp_terminal_width(fileno(stderr)))
		rbp_info("Wrote %s, as %s", output.path, format->name);
	return 0;
}

/* `-o *.pb.gz` makes the first file the output, and the rest the inputs. */
static bool is_first_of_glob(const struct settings *settings)
{
	const char *next = settings->output.next_word;
	const char *output = settings->output.path, *name = strrchr(output, '/') ? strrchr(output, '/') + 1 : output;
	const char *extension = strrchr(name, '.');
	size_t directory = name - output;

	return next && extension && rbp_ends_with(next, extension) && strncmp(next, output, directory) == 0 &&
	       !strchr(next + directory, '/') && access(output, F_OK) == 0;
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(close_settings) struct settings settings = { 0 };
	int status = rbp_parse_options(command, &settings, argc, argv);
	char *const *paths = optind < argc ? argv + optind : (char *[]){ RBP_DEFAULT_PROFILE };
	size_t count = RBP_MAX(argc - optind, 1);
	struct rbp_error err;

	if (status != RBP_GO_ON)
		return status;
	if (!settings.format && !(settings.format = rbp_output_format_for(settings.output.path, "summary", &err)))
		return rbp_usage_error(command, err.fix, "%s", err.cause);
	if (rbp_user_file_check_inputs(settings.output.path, paths, count, &err) ||
	    rbp_report_requests_check(&settings.selection, settings.format, &err))
		return rbp_usage_error(command, err.fix, "%s", err.cause);
	if (settings.by && !settings.format->write_in_full)
		return rbp_usage_error(command, "leave out --by, or choose -f summary or -f json",
				       "--by makes a table, and %s has none", settings.format->name);
	if (is_first_of_glob(&settings))
		return rbp_usage_error(command,
				       "give -o a name of its own; or, to replace that file, put -o after the inputs",
				       "%s would be overwritten, and looks like one of the inputs that follow it",
				       settings.output.path);
	settings.selection.filter.blame_by_victim = explains_waits(&settings);
	return report(command, &settings, paths, count);
}

const struct rbp_command rbp_report_command = {
	.name = "report",
	.purpose = "show, filter, merge or convert profiles",
	.usage = &usage,
	.privileges = RBP_FOR_PATHS,
	.run = run,
};
