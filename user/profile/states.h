/* The `state` of a thread, as profiles and snapshots spell it. */
#pragma once
#include "abi/records.h"

extern const char *const rbp_state_names[RBP_STATES];

/* RBP_UNKNOWN for any other name. */
enum rbp_state rbp_state_named(const char *name);
