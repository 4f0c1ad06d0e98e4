/* Gives each observation its endpoint and span, and keeps the walker told of where to find them. */
#pragma once
#include "features/context/state.h"

void rbp_context_observe(struct context_target *own, struct rbp_observation *observation);
