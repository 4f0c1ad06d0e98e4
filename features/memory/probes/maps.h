/* Steers the programs of features/memory/bpf/alloc.h and features/memory/bpf/malloc.h. Any thread may use the maps. */
#pragma once
#include "capture/capture.h"
#include "features/memory/abi/buffers.h"

/* Before the programs are loaded. */
void rbp_capture_alloc_prepare(struct rbperf_bpf *bpf, bool on);

/* The state goes in once, before all else. Returns false when there is no room. */
bool rbp_capture_alloc_begin(const struct rbp_capture *capture, uint64_t target, const struct rbp_alloc_state *state);
void rbp_capture_alloc_set(const struct rbp_capture *capture, uint64_t target, const struct rbp_allocator *allocator);
void rbp_capture_buffers_set(const struct rbp_capture *capture, uint64_t target,
			     const struct rbp_buffer_settings *settings);
void rbp_capture_window_set(const struct rbp_capture *capture, struct rbp_window_key key,
			    const struct rbp_window *window);
/* Each leaves the totals alone if the target has no state. */
void rbp_capture_alloc_totals(const struct rbp_capture *capture, uint64_t target, struct rbp_alloc_totals *totals);
void rbp_capture_buffer_totals(const struct rbp_capture *capture, uint64_t target,
			       struct rbp_buffer_totals totals[RBP_BUFFER_PROBES]);
void rbp_capture_alloc_end(const struct rbp_capture *capture, uint64_t target);

/* For a watchpoint on a count of objects. */
int rbp_capture_run_program(const struct rbp_capture *capture);
