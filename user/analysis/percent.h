#pragma once
#include <math.h>
#include <stdint.h>

/* 0 if there is no whole. */
static inline double rbp_percent(int64_t part, int64_t whole)
{
	return whole > 0 ? 100 * (double)part / (double)whole : 0;
}

/* An estimate as a whole number. One that an odd profile has made too large for that is cut. */
static inline int64_t rbp_whole(double value)
{
	return (int64_t)fmax(fmin(value, 0x1p62), -0x1p62);
}
