/* Tells a kept request's waits for a connection pool from those for a lock, which have the same state. */
#pragma once
#include "profile/kept.h"

/* Whether it waited for a pool, and has no stack in a wait for any other lock. */
bool rbp_locks_are_pools(const struct rbp_profile *profile, const struct rbp_kept_request *request);
