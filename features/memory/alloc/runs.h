/* When refills keep step with a loop, has a run of successive objects walked, and keeps the loops that runs show. */
#pragma once
#include "engine/services.h"
#include "features/memory/account/allocated.h"
#include "features/memory/account/loops.h"
#include "features/memory/probes/watchpoint.h"

#define RBP_KNOWN_LOOPS 4 /* for each counter */

/* Shared by all processes. Zeroed, it is ready. */
struct rbp_runner {
	struct rbp_watchpoint watchpoint;
	uint64_t paid_ns; /* when the runs so far are within their share */
};

struct rbp_run_object {
	struct rbp_allocated_key key; /* its group is 0 if it is not known */
	uint32_t buffer_bytes;
};

struct rbp_known_loop {
	struct rbp_loop loop;
	RBP_VEC(struct rbp_run_object) objects; /* of one turn */
	uint64_t seen_ns;
};

/* One process's. Zeroed, it knows of none. */
struct rbp_runs {
	struct rbp_known_loop loops[RBP_SLOT_SIZES][RBP_KNOWN_LOOPS]; /* by counter, the latest first */
	RBP_VEC(struct rbp_run_object) objects; /* of the run in progress */
	uint64_t started_ns, first_number; /* the time is 0 if there is none */
	uint32_t counter, length;
	bool needs_longer;
};

/* Starts a run in this thread, if the counter's recent samples call for one and it can be paid for. */
void rbp_runs_consider(struct rbp_runs *runs, struct rbp_runner *runner, struct rbp_engine *engine,
		       const struct rbp_target *target, struct rbp_allocator *allocator, uint32_t counter, int tid,
		       const struct rbp_weighed *samples, size_t count);
void rbp_runs_add(struct rbp_runs *runs, uint64_t time_ns, uint64_t number, struct rbp_run_object object);
/* Looks for a loop in what the run in progress has shown. */
void rbp_runs_finish(struct rbp_runs *runs);
/* Its stacks and groups are those of one period. */
void rbp_runs_clear(struct rbp_runs *runs);
