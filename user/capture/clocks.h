/* The sampling clocks: one perf event for each CPU, because events that follow a task would add to its every switch. */
#pragma once
#include "base/log.h"

struct rbp_clocks;

/*
 * Runs the BPF program on every online CPU of `cpus`, about each `tick_ns` that it is not idle.
 * The map `periods_fd`, unless that is -1, gets the exact period of each.
 */
int rbp_clocks_new(int cpus, int program_fd, int periods_fd, uint64_t tick_ns, struct rbp_clocks **out,
		   struct rbp_error *err);
void rbp_clocks_free(struct rbp_clocks **clocks);
void rbp_clocks_set_period(struct rbp_clocks *clocks, uint64_t tick_ns);
/* Restarts the clocks that are due: see schedule.h. Call it again after the time that it returns, whose mean is given.
 */
uint64_t rbp_clocks_vary(struct rbp_clocks *clocks, uint64_t mean_ns);
/* A CPU that goes offline loses its clock for good. Gives one to each CPU that is new or back. Cheap to call often. */
void rbp_clocks_follow_cpus(struct rbp_clocks *clocks);
