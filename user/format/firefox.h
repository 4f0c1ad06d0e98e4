/* The Firefox Profiler's processed format (https://profiler.firefox.com). Unlike its Gecko format, it has weights. */
#pragma once
#include "profile/profile.h"

/* Warns if the samples have no timestamps, and then lays them end to end. */
void rbp_firefox_write(const struct rbp_profile *profile, uint32_t type, FILE *out);
