/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the frame-by-frame walker sends to its loader. */
#pragma once
#include "abi/types.h"

#define TRACE_MAX_FRAMES 512

struct trace_frame {
	__u64 method, body, pc;
};

struct trace {
	__u64 count;
	struct trace_frame frames[TRACE_MAX_FRAMES];
};
