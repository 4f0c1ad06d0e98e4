/*
 * What each thread does with its time. Whether one of its waits is idle depends on that, and a filter may remove the
 * samples that show it. So habits are learned from whole profiles, before any filter.
 */
#pragma once
#include "analysis/labels.h"
#include "analysis/responsible.h"

struct rbp_thread_habit {
	struct rbp_thread_key key;
	int64_t wall_ns, working_ns, asleep_ns;
};

struct rbp_habits {
	struct rbp_table threads; /* of struct rbp_thread_habit */
	struct rbp_table servers; /* the threads that ran an endpoint or are a server's workers, by name */
	struct rbp_table clients; /* by name: the threads' time in I/O outside endpoints, and in calls there */
	struct rbp_table endpoint_callers; /* hashes of the functions on the stacks that are in an endpoint */
	struct rbp_table launched; /* the PIDs of the programs under `record -- COMMAND` */
};

struct rbp_habits rbp_habits_new(void);
void rbp_habits_clear(struct rbp_habits *habits);
/* Adds to what earlier profiles showed. */
void rbp_habits_learn(struct rbp_habits *habits, const struct rbp_responsible *responsible);

/* Whether it does next to nothing. It may be NULL. */
bool rbp_thread_is_quiet(const struct rbp_thread_habit *thread);
/* Whether it only wakes now and then, as one that reports metrics does. It may be NULL. */
bool rbp_thread_is_periodic(const struct rbp_thread_habit *thread);
/* Whether most of their I/O is counted calls that do not wait for work. `named` is from rbp_named_key_of(). */
bool rbp_habits_is_client(const struct rbp_habits *habits, struct rbp_thread_key named);
/* Likewise by name. */
bool rbp_habits_is_server(const struct rbp_habits *habits, struct rbp_thread_key named);
/* Whether the stack's leaf was on the way to an endpoint, as the loop that asks for the next one is. */
bool rbp_habits_leads_to_endpoint(const struct rbp_habits *habits, const struct rbp_profile *profile, uint32_t stack);

/* Whether a call's operation exists to wait, as BRPOP does. */
bool rbp_operation_awaits_work(const char *operation);

/* Running, or kept from running by something other than what the code asked for. */
static inline bool rbp_state_is_active(enum rbp_state state)
{
	return state == RBP_RUNNING || state == RBP_GC || state == RBP_RUNNABLE || state == RBP_GVL_WAIT ||
	       state == RBP_LOCK;
}
