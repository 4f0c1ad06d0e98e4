#pragma once
#include <stdint.h>

/* 0 if there is no whole. */
static inline double rbp_percent(int64_t part, int64_t whole)
{
	return whole > 0 ? 100 * (double)part / (double)whole : 0;
}
