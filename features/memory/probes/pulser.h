/*
 * Keeps a probe in a process for all of the time or, where its traps would cost too much, for one short
 * window at a random moment of each cycle. A removal stops the traps at once but then waits for a tenth of a second,
 * so several threads take turns.
 */
#pragma once
#include "capture/uprobe.h"
#include "features/memory/probes/maps.h"

struct rbp_pulser;
struct rbp_pulse;

struct rbp_pace {
	double duty; /* the share of the time that the probe is there */
	double load; /* what its traps add to the process's time meanwhile: 0.1 for 10% */
	uint64_t cycle_ns, walk_interval_ns, most_hits;
	size_t busiest_site;
};

struct rbp_pulser *rbp_pulser_new(const struct rbp_capture *capture);
/* Waits for the removal of every pulse, which must have been released. */
void rbp_pulser_free(struct rbp_pulser **pulser);

/* Writes the key's windows from now on. Borrows nothing. */
struct rbp_pulse *rbp_pulse_start(struct rbp_pulser *pulser, struct rbp_pulse_key key,
				  const struct rbp_uprobe_plan *plan, struct rbp_pace pace);
/* Waits until it has been attached once, or has failed. */
void rbp_pulse_wait(struct rbp_pulser *pulser, const struct rbp_pulse *pulse);
/* Returns 0, or the positive errno with which it has failed for good. */
int rbp_pulse_steer(struct rbp_pulser *pulser, struct rbp_pulse *pulse, struct rbp_pace pace);
/* *pulse may be NULL, and is cleared. Its window is not written again. */
void rbp_pulse_release(struct rbp_pulser *pulser, struct rbp_pulse **pulse);
