/* The part of the BPF programs that only --native loads. */
#pragma once
#include "capture/capture.h"

struct rbp_user_registers;

/* Before loading. */
void rbp_capture_native_prepare(struct rbperf_bpf *bpf, const struct rbp_capture_options *options);
/* The registers with which a thread entered the kernel, by its key in a census. Is it still there? The caller checks.
 */
bool rbp_capture_registers(struct rbp_capture *capture, uint64_t key, struct rbp_user_registers *registers);
