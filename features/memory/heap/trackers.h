/* The tables of features/memory/bpf/heap.h, one for each target. */
#pragma once
#include "capture/capture.h"
#include "features/memory/abi/tracker.h"

/* Before the programs are loaded. */
void rbp_trackers_prepare(struct rbperf_bpf *bpf, bool on);

/* Returns 0, -EEXIST, or another error if there is no room. */
int rbp_trackers_add(struct rbp_capture *capture, uint64_t target, const struct rbp_tracker *tracker);
void rbp_trackers_remove(struct rbp_capture *capture, uint64_t target);
/* Fills both copies with the table as it was at one moment. False if there is none, or it would not hold still. */
bool rbp_trackers_read(const struct rbp_capture *capture, uint64_t target, struct rbp_tracker copies[2]);
