/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* With --native: what the kernel sends ahead of a walk, so that user space can unwind the machine's stack. */
#pragma once
#include "abi/records.h"

enum {
	RBP_RECORD_NATIVE = RBP_FEATURE_RECORD(native, 0), /* struct rbp_native_record */
};

#define RBP_PAGE_BYTES 4096
#define RBP_TICK_PAGES 8
#define RBP_OFFCPU_PAGES 4 /* intervals come faster than ticks, and a blocking call is seldom deep */
#define RBP_RED_ZONE_BYTES 128 /* an epilogue's unwind rules still point at what it has popped */
#define RBP_KERNEL_FRAMES 64
#define RBP_CODE_BYTES 64

struct rbp_native_record {
	struct rbp_record header; /* with the time of its walk */
	__u32 walker;
	__u32 code_changed; /* the process has mapped or unmapped code since its last record */
	__u32 kernel_count;
	__u32 stack_bytes; /* from RBP_RED_ZONE_BYTES below the stack pointer; 0: the registers are not known */
	__u8 code[RBP_CODE_BYTES]; /* the aligned block with the instruction pointer in it; zero if unreadable */
	struct rbp_user_registers registers;
	__u64 kernel[RBP_KERNEL_FRAMES]; /* innermost first */
	__u8 stack[];
};

/*
 * Does an interval show kernel frames? They cost more than all the rest of it. Ruby's own waits always have the same
 * ones, and the interrupt that took the CPU from user code says nothing about that code.
 */
RBP_INLINE bool rbp_offcpu_has_kernel_frames(__u32 state, const struct rbp_user_registers *registers)
{
	return state == RBP_IO || state == RBP_UNKNOWN || (state == RBP_RUNNABLE && registers->system_call >= 0);
}

RBP_INLINE __u64 rbp_code_block(__u64 address)
{
	return address & ~(RBP_CODE_BYTES - 1ULL);
}

#define RBP_NATIVE_BYTES(pages) (sizeof(struct rbp_native_record) + RBP_RED_ZONE_BYTES + (__u64)(pages)*RBP_PAGE_BYTES)
