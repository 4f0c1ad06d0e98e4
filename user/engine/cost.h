/* Measures what the recording costs, and sets the sampling rates by what the governor makes of that. */
#pragma once
#include "engine/state.h"

struct rbp_usage rbp_cost_usage(const struct rbp_engine *engine);
struct rbp_rates rbp_cost_rates(const struct rbp_engine *engine);
/* Ticks a second, as of now. */
uint32_t rbp_cost_frequency(const struct rbp_engine *engine);
/* After each poll. */
void rbp_cost_govern(struct rbp_engine *engine);
