#include "features/requests/settings.h"

#include "settings/values.h"

static const struct rbp_setting rows[] = {
	{ .flag = "no-requests",
	  .key = "requests",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_requests_settings, enabled),
	  .initial = "yes",
	  .help = "do not count and time requests, jobs and calls",
	  .tags = RBP_IN_TOP },
	{ .flag = "sql",
	  .key = "sql",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_requests_settings, sql),
	  .initial = "no",
	  .help = "keep the text of SQL statements, with literals masked" },
};

const struct rbp_settings rbp_requests_settings_table = { RBP_ROWS(rows) };
