/* Takes each record of the ring buffer to the part of the engine, or the feature, that it is for. */
#pragma once
#include "engine/state.h"

void rbp_engine_take_record(struct rbp_engine *engine, const struct rbp_record *record);
