/* Has a BPF program read the registers of a sleeping thread. */
#pragma once
#include "capture/capture.h"

struct rbp_user_registers;

/* The registers with which a thread entered the kernel, by its task's address. The caller checks that it slept on. */
bool rbp_capture_registers(struct rbp_capture *capture, uint64_t key, struct rbp_user_registers *registers);
