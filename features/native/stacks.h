/* Pairs each walk with the copy of the machine's stack that came just before it, and unwinds that. */
#pragma once
#include "features/native/state.h"

/* Keeps the copy until its walk comes. */
void rbp_native_keep(struct native *native, const struct rbp_native_record *record);
/* Gives the observation its frames below the Ruby leaf. They are good until the next call. */
void rbp_native_observe(struct native_target *own, struct rbp_observation *observation);
