/*
 * Has the processor trap one thread's next writes to a word. Nothing in the process is changed, and the kernel itself
 * ends it after the number asked for. Opening one can wait for the kernel, so a thread of its own does that.
 */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"

/* Zeroed, it is idle. */
struct rbp_watchpoint {
	int program, tid, hits;
	uint64_t address;
	pthread_t thread;
	bool started;
	atomic_bool over;
};

/* It must be idle. A failure only means that there are no hits. */
void rbp_watchpoint_start(struct rbp_watchpoint *watchpoint, int program, int tid, uint64_t address, int hits);
/* It is idle again soon after its last hit, and after a tenth of a second at most. */
bool rbp_watchpoint_is_idle(struct rbp_watchpoint *watchpoint);
void rbp_watchpoint_wait(struct rbp_watchpoint *watchpoint);
