/*
 * When ticks fall. A clock with a fixed period meets periodic work always at the same point, and so sees one part of it
 * only. The kernel has no clock with random gaps, and to set one anew interrupts its CPU. So each clock gets a period
 * that is a random few percent off the one asked for, and a few clocks at a time are restarted with another, at random
 * times. That costs the same for any number of CPUs.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct rbp_schedule {
	unsigned short seed[3];
	uint64_t tick_ns; /* as asked for */
	uint64_t restart_ns; /* when the next clocks are due */
};

struct rbp_schedule rbp_schedule_new(uint64_t seed, uint64_t tick_ns);
/* A clock's next period. It is fast and slow in turn, so that the rate holds on average. */
uint64_t rbp_schedule_period(struct rbp_schedule *schedule, uint64_t last_period_ns);
/* How many clocks to restart now, at most. */
int rbp_schedule_restarts(struct rbp_schedule *schedule, uint64_t now);
/* A random interval with this mean, for anything else that takes samples. */
uint64_t rbp_schedule_vary(struct rbp_schedule *schedule, uint64_t mean_ns);
