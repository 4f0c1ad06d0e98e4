/*
 * Keeps a probe in a process for all of the time or, where its traps would cost too much, for one short
 * window at a random moment of each cycle. A removal stops the traps at once but then waits for a tenth of a second,
 * so several threads take turns.
 */
#pragma once
#include "capture/uprobe.h"
#include "features/memory/probes/maps.h"

struct rbp_pacer;
struct rbp_paced_probe;

struct rbp_pace {
	double duty; /* the share of the time that the probe is there */
	double load; /* what its traps add to the process's time meanwhile: 0.1 for 10% */
	uint64_t cycle_ns, walk_interval_ns, most_hits;
	size_t busiest_site;
};

struct rbp_pacer *rbp_pacer_new(const struct rbp_capture *capture);
/* Waits for the removal of every probe, which must have been released. */
void rbp_pacer_free(struct rbp_pacer **pacer);

/* Writes the key's windows from now on. Borrows nothing. */
struct rbp_paced_probe *rbp_pacer_start(struct rbp_pacer *pacer, struct rbp_window_key key,
					const struct rbp_uprobe_plan *plan, struct rbp_pace pace);
/* Waits until it has been attached once, or has failed. */
void rbp_pacer_wait(struct rbp_pacer *pacer, const struct rbp_paced_probe *probe);
/* Returns 0, or the positive errno with which it has failed for good. */
int rbp_pacer_steer(struct rbp_pacer *pacer, struct rbp_paced_probe *probe, struct rbp_pace pace);
/* *probe may be NULL, and is cleared. Its window is not written again. */
void rbp_pacer_release(struct rbp_pacer *pacer, struct rbp_paced_probe **probe);
