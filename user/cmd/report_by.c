#include "cmd/report_by.h"

#include <errno.h>
#include <string.h>

#include "analysis/wording.h"
#include "profile/calls.h"
#include "profile/statistics.h"
#include "profile/types.h"
#include "ui/call_report.h"

static int check_calls(const struct rbp_profile *profile, struct rbp_error *err)
{
	if (!rbp_call_types(profile))
		return rbp_fail(
			err, -ENODATA, "record again with this rbperf, and without --no-requests",
			"this profile has no calls: it was recorded with --no-requests, by an older rbperf or by "
			"another tool");
	if (rbp_stat_number(profile, RBP_STAT_INPUTS_WITHOUT_CALLS) &&
	    !(rbp_used_types(profile) & rbp_call_types(profile)))
		return rbp_fail(err, -ENODATA, "filter only by --endpoint, --pid, --service, --focus or --request",
				"calls cannot be divided by state, thread, span or time, so %s leaves none",
				rbp_stat_text(profile, RBP_STAT_FILTER) ?: "its filter");
	return 0;
}

static const struct rbp_row_kind kinds[] = {
	{ "call", check_calls, rbp_call_report_write },
};

const char *rbp_row_kind_choice(size_t index)
{
	return index < ARRAY_SIZE(kinds) ? kinds[index].name : NULL;
}

static int parse_kind(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *expected = rbp_format("one of:");

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(kinds[i].name, given->text) == 0) {
			*(const struct rbp_row_kind **)member = &kinds[i];
			return 0;
		}
		rbp_sentence_add(&expected, " %s", kinds[i].name);
	}
	return rbp_bad_value(given, expected, err);
}

const struct rbp_value_kind rbp_row_kind_value = { .size = sizeof(struct rbp_row_kind *), .parse = parse_kind };
