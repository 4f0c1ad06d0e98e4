/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What features/memory/bpf/malloc.h and user space tell each other. A buffer is a block that Ruby takes from malloc. A
 * small one is counted with the object that owns it. Larger ones are too rare among objects for that, so probes sample
 * them by their bytes. Each kind has a probe of its own, so that a common kind does not put a rare one into windows.
 */
#pragma once
#include "features/memory/abi/allocator.h"
#include "features/memory/abi/window.h"

/* Both begin a size class of glibc and nearly one of jemalloc, so a request and its block are on the same side. */
#define RBP_MEDIUM_BUFFER 3593
#define RBP_LARGE_BUFFER 57353

#define RBP_BUFFER_SITES 4
#define RBP_MALLOC_CALLERS 24
#define RBP_NO_REGISTER 0xff /* reads as 0 */

/* How to get from glibc's _int_malloc() to the return address of malloc(). */
struct rbp_malloc_frames {
	__u32 return_at; /* from the stack pointer; 0: follow the frame pointers instead */
	struct {
		__u64 address; /* that _int_malloc() returns to */
		__u64 return_at;
	} callers[RBP_MALLOC_CALLERS];
};

struct rbp_buffer_probe {
	__u64 sites[RBP_BUFFER_SITES]; /* addresses */
	__u64 least_bytes, most_bytes; /* of the buffers that it counts */
	__u8 size_registers[RBP_BUFFER_SITES], old_size_registers[RBP_BUFFER_SITES]; /* at each */
	__u8 in_malloc; /* its site is in glibc, and has a chunk's size; else in Ruby, with the old size too */
};

/* Written by user space. */
struct rbp_buffer_settings {
	struct rbp_buffer_probe probes[RBP_BUFFER_PROBES];
	struct rbp_malloc_frames frames;
	struct {
		__u64 start, bytes;
	} xmallocs[RBP_BUFFER_SITES]; /* the functions in which Ruby calls malloc() */
};

/* All only grow. */
struct rbp_buffer_totals {
	__u64 hits;
	__u64 scaled_hits; /* in RBP_ALLOC_UNIT: those that it would have had, were it always in */
	__u64 lost_bytes; /* the weight of samples that were not sent */
};

/* Written by the program, on which threads without the GVL may be at once. */
struct rbp_buffer_state {
	struct rbp_buffer_totals totals;
	struct rbp_hit_rate rate;
	__u64 recent_bytes, recent_ns; /* a sum that fades; when it last did */
	struct rbp_stride stride;
	__u32 window, window_hits;
};

struct rbp_buffer_states {
	struct rbp_buffer_state of[RBP_BUFFER_PROBES];
};
