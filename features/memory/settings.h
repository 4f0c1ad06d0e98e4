/* What the user can ask of the memory feature. */
#pragma once
#include "settings/setting.h"

struct rbp_memory_settings {
	bool alloc;
	bool heap; /* only with alloc */
};

extern const struct rbp_settings rbp_memory_settings_table;
