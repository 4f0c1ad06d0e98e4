/* Limits that depend on how many files may be open. */
#pragma once
#include "base/util.h"

/* `limit`, or fewer if the limit on open files does not allow so many `descriptors` for each. */
uint64_t rbp_within_descriptors(uint64_t limit, uint64_t descriptors);
