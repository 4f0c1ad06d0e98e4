/* What the user can ask of the memory feature. */
#pragma once
#include "base/util.h"

struct rbp_memory_settings {
	bool alloc;
	bool heap; /* only with alloc */
};
