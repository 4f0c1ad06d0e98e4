/* What the user can ask of the requests feature. */
#pragma once
#include "settings/setting.h"

struct rbp_requests_settings {
	bool enabled, sql;
};

extern const struct rbp_settings rbp_requests_settings_table;
