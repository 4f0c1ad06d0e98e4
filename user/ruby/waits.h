/* Tells waits apart that look the same in the VM's thread struct. */
#pragma once
#include "profile/profile.h"
#include "records.h"

/* The state of a thread that the VM says is in `state`, going by the method that it waits in. */
enum rbp_state rbp_wait_refine(const struct rbp_profile *profile, uint32_t stack, enum rbp_state state);
