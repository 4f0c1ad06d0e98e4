#include "ui/call_figures.h"

#include <math.h>

#include "analysis/load.h"
#include "base/text.h"

static const struct rbp_figure none = { "-" };

struct rbp_figure rbp_mean_count_text(double mean)
{
	struct rbp_figure figure;

	if (mean >= 10)
		return rbp_count_text((uint64_t)round(mean));
	if (mean < 0.01)
		return (struct rbp_figure){ "<0.01" };
	snprintf(figure.text, sizeof(figure.text), mean < 0.1 ? "%.1g" : "%.2g", mean);
	return figure;
}

struct rbp_figure rbp_call_time_text(const struct rbp_call_line *line)
{
	return line->ns ? rbp_duration_text(line->ns) : none;
}

struct rbp_figure rbp_call_count_text(const struct rbp_call_line *line)
{
	return line->count ? rbp_marked_count_text(line->count, line->quality) : none;
}

struct rbp_figure rbp_calls_per_request_text(const struct rbp_call_line *line)
{
	return line->count && line->requests ? rbp_mean_count_text(rbp_calls_per_request(line)) : none;
}

struct rbp_figure rbp_call_each_text(const struct rbp_call_line *line)
{
	return line->count && line->ns ? rbp_duration_text(line->ns / line->count) : none;
}

const char *rbp_call_operation(const struct rbp_profile *profile, const struct rbp_call_line *line)
{
	if (line->operation)
		return rbp_profile_text(profile, line->operation);
	return line->count ? "-" : "(uncounted)";
}

char *rbp_call_brief_text(const struct rbp_profile *profile, const struct rbp_call_line *line, size_t room)
{
	const char *what = line->operation || !line->count ? rbp_call_operation(profile, line)
							   : rbp_profile_text(profile, line->peer);
	RBP_CLEANUP(rbp_free)
	char *text = rbp_format("%s%s%s", rbp_dependency_names[line->dependency], *what ? " " : "", what);

	return rbp_text_fit(line->operation && rbp_text_width(text) > room ? what : text, room);
}
