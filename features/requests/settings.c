#include "features/requests/settings.h"

#include "settings/values.h"

static const struct rbp_setting rows[] = {
	{ .flag = "no-requests",
	  .key = "requests",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct rbp_requests_settings, enabled),
	  .initial = "yes",
	  .help = "do not count and time requests and jobs",
	  .tags = RBP_IN_TOP },
};

const struct rbp_settings rbp_requests_settings_table = { RBP_ROWS(rows) };
