/* Values of any sample type, as people read them. */
#pragma once
#include "base/units.h"

/* Such as "1.25 s" for a value in "nanoseconds". */
struct rbp_figure rbp_amount_text(const char *unit, double value);
