#include "cmd/formats.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/shell.h"
#include "format/datadog.h"
#include "format/firefox.h"
#include "format/folded.h"
#include "format/pprof.h"
#include "format/speedscope.h"
#include "output/user_file.h"
#include "ui/html.h"
#include "ui/json/summary.h"
#include "ui/story.h"
#include "ui/story_json.h"
#include "ui/summary.h"

static void write_full_summary(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	rbp_summary_write_with(profile, type, (struct rbp_summary_options){ .all = true }, out);
}

static void write_requests_text(const struct rbp_chosen_requests *chosen, const struct rbp_profile *view, uint32_t type,
				bool all, FILE *out)
{
	(void)view;
	(void)type;
	(chosen->choice.by_id ? rbp_story_write : rbp_slow_list_write)(chosen, all, out);
}

static void write_requests_json(const struct rbp_chosen_requests *chosen, const struct rbp_profile *view, uint32_t type,
				bool all, FILE *out)
{
	rbp_summary_write_json_with(view, type, all, rbp_chosen_requests_json(chosen), out);
}

static void write_pprof(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	struct rbp_profile view = *profile;

	view.default_type = type;
	rbp_pprof_write(&view, out);
}

static void write_datadog(const struct rbp_profile *profile, uint32_t type, FILE *out)
{
	if (rbp_type_index(profile, RBP_TYPE_CPU) < 0 && rbp_type_index(profile, RBP_TYPE_SAMPLES) < 0)
		rbp_warn("pass a profile that rbperf recorded",
			 "this profile's %s may have no name at Datadog, and be left out",
			 rbp_profile_text(profile, profile->types[type].name));
	rbp_datadog_write(profile, out);
}

static const struct rbp_output_format formats[] = {
	{ .name = "summary",
	  .write = rbp_summary_write,
	  .write_in_full = write_full_summary,
	  .write_requests = write_requests_text },
	{ .name = "json",
	  .write = rbp_summary_write_json,
	  .write_in_full = rbp_summary_write_full_json,
	  .write_requests = write_requests_json },
	{ .name = "html", .write = rbp_html_write, .for_viewer = true },
	{ .name = "folded", .write = rbp_folded_write_with_trailer },
	{ .name = "speedscope", .write = rbp_speedscope_write, .for_viewer = true },
	{ .name = "timeline", .write = rbp_firefox_write, .type = "wall", .for_viewer = true },
	{ .name = "pprof", .write = write_pprof, .binary = true },
	{ .name = "datadog", .write = write_datadog, .binary = true },
};

/* The first match wins. */
static const struct {
	const char *extension, *format;
} extensions[] = {
	{ ".speedscope.json", "speedscope" },
	{ ".speedscope", "speedscope" },
	{ ".timeline.json", "timeline" },
	{ ".timeline", "timeline" },
	{ ".json", "json" },
	{ ".html", "html" },
	{ ".htm", "html" },
	{ ".folded", "folded" },
	{ ".collapsed", "folded" },
	{ ".txt", "summary" },
	{ ".pb.gz", "pprof" },
	{ ".pb", "pprof" },
	{ ".pprof", "pprof" },
	{ ".pprof.gz", "pprof" },
	{ ".prof", "pprof" },
};

const struct rbp_output_format *rbp_output_format(const char *name, struct rbp_error *err)
{
	char fix[256] = "give -f one of:";

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
		snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), " %s", formats[i].name);
	}
	rbp_error_set(err, fix, "unknown format '%.200s' for -f", name);
	return NULL;
}

static int parse_format(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	const struct rbp_output_format **format = member;

	*format = rbp_output_format(given->text, err);
	return *format ? 0 : -EINVAL;
}

const struct rbp_value_kind rbp_format_value = { .size = sizeof(struct rbp_output_format *), .parse = parse_format };

const char *rbp_format_choice(size_t index)
{
	return index < ARRAY_SIZE(formats) ? formats[index].name : NULL;
}

static bool has_extension(const char *path, const char *extension)
{
	return path && strcasecmp(path + rbp_excess(strlen(path), strlen(extension)), extension) == 0;
}

const struct rbp_output_format *rbp_output_format_for(const char *path, const char *otherwise, struct rbp_error *err)
{
	static const char *const unwritten[] = { ".svg",     ".png",	 ".pdf",       ".csv",	       ".txt.gz",
						 ".json.gz", ".html.gz", ".folded.gz", ".collapsed.gz" };

	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++)
		if (has_extension(path, extensions[i].extension))
			return rbp_output_format(extensions[i].format, err);
	for (size_t i = 0; i < ARRAY_SIZE(unwritten); i++) {
		if (!has_extension(path, unwritten[i]))
			continue;
		rbp_error_set(err, "end the name in .html for a flame graph, or in .pb.gz, .json or .txt; or pass -f",
			      "rbperf writes no %s files, as the name %s asks", unwritten[i], path);
		return NULL;
	}
	return rbp_output_format(has_extension(path, ".gz") ? "pprof" : otherwise, err);
}

int rbp_output_format_check(const struct rbp_output_format *format, FILE *out, struct rbp_error *err)
{
	if (format->binary && isatty(fileno(out)))
		return rbp_fail(err, -EINVAL, "pass -o FILE", "%s is binary, and the output is a terminal",
				format->name);
	if (format->for_viewer && isatty(fileno(out)))
		return rbp_fail(err, -EINVAL, "pass -o FILE", "%s is for a browser, and the output is a terminal",
				format->name);
	return 0;
}

int rbp_output_recording(const struct rbp_output_format *format, const struct rbp_profile *profile,
			 struct rbp_output *output, struct rbp_error *err)
{
	int usual = format->type ? rbp_profile_find_type(profile, format->type) : -1;

	format->write(profile, usual < 0 ? profile->default_type : (uint32_t)usual, output->stream);
	int ret = rbp_user_file_check_again(output, format->name, err);

	return ret ? ret : rbp_output_commit(output, err);
}

void rbp_output_summarize(const struct rbp_output_format *format, struct rbp_profile *profile, const char *written)
{
	RBP_CLEANUP(rbp_free) char *source = NULL;

	if (written && format->write == write_pprof) {
		rbp_shell_append(&source, written);
		profile->source = rbp_profile_string(profile, source);
	}
	if (rbp_log_enabled(RBP_LOG_NORMAL) && format->write != rbp_summary_write) {
		fputc('\n', stderr);
		rbp_summary_write_with(profile, profile->default_type,
				       (struct rbp_summary_options){ .written = written }, stderr);
	} else if (written) {
		rbp_info("Wrote %s", written);
	}
}
