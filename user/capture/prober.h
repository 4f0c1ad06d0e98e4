/* Attaches and removes uprobes on a thread of its own: the kernel can take a tenth of a second over each. */
#pragma once
#include "capture/capture.h"
#include "capture/uprobe.h"

struct rbp_prober;
struct rbp_probe;

enum rbp_probe_status {
	RBP_PROBE_PENDING,
	RBP_PROBE_ATTACHED,
	RBP_PROBE_FAILED,
};

struct rbp_prober *rbp_prober_new(const struct rbp_capture *capture);
/* Removes every probe that is left. */
void rbp_prober_free(struct rbp_prober **prober);
/* Waits until no probe is pending. */
void rbp_prober_wait(struct rbp_prober *prober);

/* The plan's file must stay open while the probe is pending. Returns NULL if the family has had its share. */
struct rbp_probe *rbp_probe_request(struct rbp_prober *prober, const struct rbp_uprobe_plan *plan);
/* Sets *error, a positive errno, for one that failed. */
enum rbp_probe_status rbp_probe_status(struct rbp_prober *prober, const struct rbp_probe *probe, int *error);
/* *probe may be NULL, and is cleared. */
void rbp_probe_release(struct rbp_prober *prober, struct rbp_probe **probe);
