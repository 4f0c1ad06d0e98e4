/* What the user can ask of the native feature. */
#pragma once
#include "settings/setting.h"

struct rbp_native_settings {
	bool enabled;
};

extern const struct rbp_settings rbp_native_settings_table;
