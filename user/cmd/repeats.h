/* What `report` and `diff` say of inputs that hold the same samples. */
#pragma once
#include "base/log.h"
#include "merge/overlaps.h"

/* Tells the user which are left out, or fails if two cannot be separated. There is a name for each input. */
int rbp_repeats_explain(const struct rbp_overlaps *overlaps, const char *const *names, uint32_t count,
			struct rbp_error *err);
