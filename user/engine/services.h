/* What a feature may ask of the engine. The engine's own struct is private. */
#pragma once
#include "account/account.h"
#include "capture/capture.h"
#include "engine/feature.h"

const struct rbp_engine_options *rbp_engine_options(const struct rbp_engine *engine);
const struct rbp_needs *rbp_engine_needs(const struct rbp_engine *engine);
struct rbp_capture *rbp_engine_capture(const struct rbp_engine *engine);
/* The clock of the records. */
uint64_t rbp_engine_now(const struct rbp_engine *engine);
uint32_t rbp_engine_target_count(const struct rbp_engine *engine);

/* Where samples go. The profile is replaced from time to time, so do not keep it: see renew() in feature.h. */
struct rbp_profile *rbp_engine_profile(const struct rbp_engine *engine);
struct rbp_accounting *rbp_engine_accounting(struct rbp_engine *engine);
/* Of what has come since the last checkpoint. Its sheet is NULL in a recording without those. */
struct rbp_accounting *rbp_engine_unsaved(struct rbp_engine *engine);

/* Stacks */

/* The stack of a variant of the record that is being observed. Its frames are not counted again. */
uint32_t rbp_engine_resolve_again(struct rbp_engine *engine, const struct rbp_target *target,
				  const struct rbp_walk_record *record);
/* Gives the walker target->ruby->vm, after a change to the feature's part of that. */
void rbp_engine_update_vm(struct rbp_engine *engine, const struct rbp_target *target);

/* While observing a walk with RBP_NO_WALKER and a tid, which user space made: the address of the thread's task. */
uint64_t rbp_engine_sleeper(const struct rbp_engine *engine);
/* Has that thread stayed off CPU, so that what was read of it belongs with the walk? */
bool rbp_engine_sleeper_is_still(const struct rbp_engine *engine);

/* Probes */

/*
 * From adopt(), or later. The engine attaches it soon, warns if that fails, and removes it at the end. What happens
 * before it is in is not seen: in a fork that is at least RBP_FORK_PROBE_DELAY_NS. With --no-probes this does nothing.
 */
void rbp_engine_add_probe(const struct rbp_target *target, const struct rbp_probe_type *type);
/*
 * Likewise for a type that has no sites() of its own. The place must last as long as the target. Its file must stay
 * open somewhat longer, as another thread may still be attaching the probe.
 */
void rbp_engine_add_probe_at(const struct rbp_target *target, const struct rbp_probe_type *type,
			     const struct rbp_probe_place *place);
/* Asks for the target's probes now, not at the next poll. Unless a whole host is recorded, waits until they are in. */
void rbp_engine_attach_probes(struct rbp_engine *engine, const struct rbp_target *target);
bool rbp_engine_probe_has_failed(const struct rbp_target *target, const struct rbp_probe_type *type);
/* Takes an added probe out, until this time. A call with an earlier time ends the pause then. */
void rbp_engine_pause_probe(struct rbp_engine *engine, const struct rbp_target *target,
			    const struct rbp_probe_type *type, uint64_t until_ns);
/* Pauses a probe that costs too much, for longer each time. Returns when the pause ends. */
uint64_t rbp_engine_back_off_probe(struct rbp_engine *engine, const struct rbp_target *target,
				   const struct rbp_probe_type *type, uint64_t now);

/* Limits */

/* May the target, which has `held` of the `used` places of a table, take another? See abi/shares.h. */
bool rbp_engine_has_room(const struct rbp_engine *engine, const struct rbp_target *target, uint64_t limit,
			 uint64_t used, uint64_t held);
/* The target lacks something for want of room. From now on this statistic of its process is 1. */
void rbp_engine_note_lack(const struct rbp_target *target, enum rbp_stat_id statistic);

/* By what factor the cost limit has lengthened the intervals between samples. */
double rbp_engine_slowdown(const struct rbp_engine *engine);
/* Checks that seldom find anything share one budget: among many processes, make them this many times rarer. */
uint32_t rbp_engine_check_spacing(const struct rbp_engine *engine);
/* Counts time that traps took from a process, which no program can measure, against the cost limit. */
void rbp_engine_add_cost(struct rbp_engine *engine, uint64_t ns);
/* Keeps some of rbperf's own CPU time from the cost limit, because a lower rate would not make that work cheaper. */
void rbp_engine_exempt_cost(struct rbp_engine *engine, uint64_t ns);
