/* What the frames near a stack's leaf say of a send, a wait or a statement there. */
#pragma once
#include "features/requests/calls/state.h"

/* The dependency of the library whose code this is; RBP_OTHER_DEPENDENCY for any other code. */
enum rbp_dependency rbp_library_of(const struct rbp_profile *profile, uint32_t stack);
/* It has no id. */
struct site rbp_site_of(const struct rbp_calls *calls, const struct rbp_observation *observation);
/* Is the thread in SQLite itself, rather than in a block that it was given? */
bool rbp_stack_is_in_sqlite(const struct rbp_profile *profile, uint32_t stack);
