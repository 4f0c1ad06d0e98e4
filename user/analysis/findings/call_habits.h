/* What a call's operation and stack tell of the way in which it is used. */
#pragma once
#include "analysis/responsible.h"
#include "profile/calls.h"

/* Whether its operation begins with one of these words. The list ends in NULL. */
bool rbp_call_has_verb(const struct rbp_profile *profile, const struct rbp_call *call, const char *const *verbs);
/* Whether its command exists to wait, as BRPOP does. */
bool rbp_call_awaits_work(const struct rbp_profile *profile, const struct rbp_call *call);
/* Whether it only begins or ends one. */
bool rbp_call_is_of_transaction(const struct rbp_profile *profile, const struct rbp_call *call);
/* Whether it stands for many rows or keys, as the queries of find_each do. */
bool rbp_call_is_batch(const struct rbp_responsible *responsible, const struct rbp_call *call);
/* Whether it is made for each item of something, rather than by a loop that serves one client after another. */
bool rbp_call_is_iterated(const struct rbp_responsible *responsible, const struct rbp_call *call);
/* The location of the application's line that runs the nearest loop around the call's line; 0 if none is seen. */
uint32_t rbp_call_loop_line(const struct rbp_responsible *responsible, const struct rbp_call *call);
