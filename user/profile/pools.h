/* The connection pools that rbperf knows, and how a wait for one shows in a stack. */
#pragma once
#include "profile/profile.h"

enum rbp_pool_library {
	RBP_NO_POOL,
	RBP_POOL_OF_ACTIVE_RECORD,
	RBP_POOL_OF_GEM, /* connection_pool */
	RBP_POOL_OF_SEQUEL,
	RBP_POOL_LIBRARIES,
};

/* The first word of RBP_LABEL_POOL. */
extern const char *const rbp_pool_library_names[RBP_POOL_LIBRARIES];

/* The library of the pool that has this label; RBP_NO_POOL if it is none of these. */
enum rbp_pool_library rbp_pool_library_of(const char *label);
/* The library in whose pool a thread with this stack waits for a connection; or RBP_NO_POOL. */
enum rbp_pool_library rbp_pool_awaited(const struct rbp_profile *profile, uint32_t stack);
