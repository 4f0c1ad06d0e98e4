/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where the kernel keeps a task's registers, on each processor. */
#pragma once
#include "abi/machine.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_STACK_BYTES 16384L

#if RBP_ARM64
#define THREAD_POINTER thread.uw.tp_value
#define PSTATE_MODE 0x1f /* all clear in 64-bit user code */
#define STACK_LAYOUTS 3

RBP_INLINE __u64 first_argument(const struct pt_regs *registers)
{
	return registers->regs[0];
}

RBP_INLINE bool is_in_kernel(const struct pt_regs *registers)
{
	return registers->pstate & PSTATE_MODE;
}

/* The stack is twice as large under KASAN, and is at least a page, which can be 64 KB. */
RBP_INLINE long user_registers_at(int layout)
{
	return (KERNEL_STACK_BYTES << layout) - bpf_core_type_size(struct pt_regs___kernel);
}

RBP_INLINE bool are_user_registers(const struct rbp_user_registers *registers)
{
	return !(registers->state & PSTATE_MODE) && (__s64)registers->ip > 0 && (__s64)registers->sp > 0;
}

RBP_INLINE struct rbp_system_call system_call_of(const struct rbp_user_registers *registers)
{
	return (struct rbp_system_call){ .number = registers->system_call,
					 .arguments = { registers->first_argument, registers->values[1],
							registers->values[2] },
					 .sp = registers->sp };
}

#else
#define THREAD_POINTER thread.fsbase
#define USER_CS 0x33
#define USER_SS 0x2b
#define STACK_LAYOUTS 4

RBP_INLINE __u64 first_argument(const struct pt_regs *registers)
{
	return registers->di;
}

RBP_INLINE bool is_in_kernel(const struct pt_regs *registers)
{
	return !(registers->cs & 3);
}

/* The stack is twice as large under KASAN, and ends in 16 spare bytes with FRED. */
RBP_INLINE long user_registers_at(int layout)
{
	return (KERNEL_STACK_BYTES << layout / 2) - 16L * (layout % 2) - (long)sizeof(struct rbp_user_registers);
}

RBP_INLINE bool are_user_registers(const struct rbp_user_registers *registers)
{
	return (__u16)registers->cs == USER_CS && (__u16)registers->ss == USER_SS;
}

RBP_INLINE struct rbp_system_call system_call_of(const struct rbp_user_registers *registers)
{
	const struct pt_regs *named = (const struct pt_regs *)registers;

	return (struct rbp_system_call){ .number = registers->system_call,
					 .arguments = { named->di, named->si, named->dx },
					 .sp = registers->sp };
}
#endif

/*
 * They are at the top of the task's kernel stack. bpf_task_pt_regs() knows where, but came with Linux 5.15 and takes no
 * plain address.
 */
RBP_INLINE bool read_user_registers(const struct task_struct *task, struct rbp_user_registers *registers)
{
	const char *stack = BPF_CORE_READ(task, stack);

#pragma unroll
	for (int layout = 0; layout < STACK_LAYOUTS; layout++) {
		bpf_probe_read_kernel(registers, sizeof(*registers), stack + user_registers_at(layout));
		if (are_user_registers(registers))
			return true;
	}
	return false;
}
