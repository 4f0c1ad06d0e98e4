/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* With --alloc: when the hits of a probe count. One that is hit too often is in for short windows only. */
#pragma once
#include "abi/types.h"

#define RBP_BURST_NS 100000000

enum rbp_alloc_probe_kind {
	RBP_PROBE_OF_LARGE, /* these three are for buffers: see buffers.h */
	RBP_PROBE_OF_MEDIUM,
	RBP_PROBE_OF_GROWTH,
	RBP_PROBE_OF_REFILLS,
	RBP_ALLOC_PROBES,
};

#define RBP_BUFFER_PROBES RBP_PROBE_OF_REFILLS

struct rbp_window_key {
	__u64 target, kind;
};

/* Written by user space. */
struct rbp_window {
	__u64 open_ns, close_ns;
	__u64 walk_interval_ns; /* aim for one sample in this time */
	__u64 most_hits; /* in RBP_BURST_NS, before user space is woken to take the probe out */
	__u32 number;
	__u32 scale; /* in RBP_ALLOC_UNIT: how many times its own length it stands for */
};
