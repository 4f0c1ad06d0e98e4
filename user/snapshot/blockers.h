/* Who waits for whom in a snapshot. */
#pragma once
#include "snapshot/result.h"

/*
 * A waiter knows only what it waits for, and each thread lists the Mutexes that it holds and the threads that join it.
 * These tables turn those lists round: each entry is a claim, by the thread that listed the address.
 */
struct rbp_claims {
	struct rbp_table mutexes, joiners;
	size_t room; /* for more of either */
};

struct rbp_claims rbp_claims_new(void);
void rbp_claims_free(struct rbp_claims *claims);
/* Reads the Mutexes that the thread holds, and the threads that wait for its end. */
void rbp_claims_read(struct rbp_claims *claims, const struct rbp_ruby *ruby, const struct rbp_snapshot_thread *thread);

/* Fills in the GVLs and each thread's blocker. Returns whether every awaited lock has exactly one holder. */
bool rbp_blockers_link(struct rbp_snapshot *snapshot, const struct rbp_claims *claims);
/* Then finds the cycles of waits without a timeout. */
void rbp_blockers_find_cycles(struct rbp_snapshot *snapshot);
/* Then groups the threads, with those that hold up others first. */
void rbp_blockers_group(struct rbp_snapshot *snapshot);
