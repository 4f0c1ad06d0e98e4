/*
 * A stopped terminal or a full pipe must not hold up the reading of events. So `stderr` becomes a queue, which is a
 * pipe that never blocks, and a thread copies from there to the real one.
 */
#pragma once
#include "base/log.h"

/* From here on, writing to `stderr` never waits. What does not fit in a megabyte is left out, and that is said. */
int rbp_stderr_queue_start(struct rbp_error *err);
/* Are earlier messages still waiting? */
bool rbp_stderr_queue_is_behind(void);
/* Gives `stderr` back once they are out. Past the deadline, a time of rbp_now_ns(), later ones are lost. */
void rbp_stderr_queue_stop(uint64_t deadline_ns);
