/* The walker's table of facts (features/context/abi.h), in memory shared with the kernel. */
#pragma once
#include "capture/capture.h"

__u64 *rbp_capture_facts(const struct rbp_capture *capture);
