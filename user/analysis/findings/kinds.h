/*
 * The kinds of finding. A new one is a row here, and its finder in the file of its subject. A row has:
 *
 * - the kind, and its name in the summary and the JSON;
 * - the finder, which adds as many findings of that kind as the profile deserves;
 * - the sample type and the state with which the page's flame graph shows the cause.
 *
 * Finders run in this order, so each can see what the earlier ones have told. Findings that lost equally much time are
 * listed in this order too.
 */
#pragma once
#include "analysis/labels.h"
#include "profile/schema.h"

#define RBP_FINDING_TABLE(ROW) \
	ROW(RBP_FINDING_POOL, "pool", rbp_find_pool_waits, RBP_TYPE_LOCK_BLAME, RBP_ANY_STATE) \
	ROW(RBP_FINDING_LOCK, "lock", rbp_find_lock_waits, RBP_TYPE_LOCK_BLAME, RBP_ANY_STATE) \
	ROW(RBP_FINDING_GVL, "gvl", rbp_find_gvl_waits, RBP_TYPE_GVL_BLAME, RBP_ANY_STATE) \
	ROW(RBP_FINDING_GC, "gc", rbp_find_gc_time, RBP_TYPE_CPU, RBP_GC) \
	ROW(RBP_FINDING_CPU, "cpu", rbp_find_core_waits, RBP_TYPE_WALL, RBP_RUNNABLE) \
	ROW(RBP_FINDING_STOPPED, "stopped", rbp_find_stops, RBP_TYPE_WALL, RBP_STOPPED) \
	ROW(RBP_FINDING_N_PLUS_ONE, "n_plus_one", rbp_find_n_plus_ones, RBP_TYPE_WALL, RBP_ANY_STATE) \
	ROW(RBP_FINDING_TAIL, "tail", rbp_find_tails, RBP_TYPE_WALL, RBP_ANY_STATE) \
	ROW(RBP_FINDING_SLOW_CALL, "slow_call", rbp_find_slow_calls, RBP_TYPE_WALL, RBP_ANY_STATE) \
	ROW(RBP_FINDING_QUEUE, "queue", rbp_find_queues, RBP_TYPE_WALL, RBP_ANY_STATE) \
	ROW(RBP_FINDING_LEAK, "leak", rbp_find_leaks, RBP_TYPE_INUSE_OBJECTS, RBP_ANY_STATE)

#define RBP_FINDING_ENUMERATOR(kind, ...) kind,
enum rbp_finding_kind {
	RBP_FINDING_TABLE(RBP_FINDING_ENUMERATOR) RBP_FINDING_KINDS
};
