/* The stacks of fibers that hold a Mutex while their threads run others, which the kernel therefore never walks. */
#pragma once
#include "engine/state.h"

void rbp_fibers_poll(struct rbp_engine *engine, struct target *target, uint64_t now);
