/* What the user can ask of the native feature. */
#pragma once
#include "base/util.h"

struct rbp_native_settings {
	bool enabled;
};
