/* Three processes that compete for the places of a table. */
#pragma once
#include "offline/host/host.h"

#define MS RBP_MS

static struct puppet *master, *worker, *single;
static void (*host_on_record)(const struct kernel_record *record); /* for `vary` to pass each record on to */

/* A master, its one fork, and a process by itself. They stay on their CPUs. A period has just begun. */
static inline void record_three(void (*vary)(const struct kernel_record *record))
{
	master = puppet_start("");
	single = puppet_start("");
	host_start((int[]){ master->pid, single->pid }, 2);
	worker = puppet_fork(master);
	host_wake(master->main);
	host_wake(worker->main);
	host_wake(single->main);
	host.no_ticks = true;
	host_cut();
	host_on_record = kernel.on_record;
	kernel.on_record = vary;
}

static inline void tick(const struct puppet *ruby, int count)
{
	while (count--) {
		host_pass(1 * MS);
		kernel_tick(ruby->main);
	}
}

/* With so many places taken, a process gets another only if that times the size of its family comes to under 32. */
static inline uint64_t closed_at_32(uint64_t limit)
{
	uint64_t steps = 63 - __builtin_clzll(limit);

	return limit + limit / 4 * (steps - 5) / steps;
}
