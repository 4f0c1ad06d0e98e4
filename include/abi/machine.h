/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The registers of the processor that rbperf is built for. */
#pragma once
#include "abi/types.h"

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define RBP_ARM64 1
#define RBP_GENERAL_REGISTERS 31

/* The start of the kernel's struct pt_regs. */
struct rbp_user_registers {
	__u64 values[RBP_GENERAL_REGISTERS]; /* x0 to x30 */
	__u64 sp, ip, state, first_argument;
	__s32 system_call, reserved;
};

#else
#define RBP_ARM64 0
#define RBP_GENERAL_REGISTERS 15

/* The kernel's struct pt_regs. */
struct rbp_user_registers {
	__u64 values[RBP_GENERAL_REGISTERS]; /* r15 to r12, rbp, rbx, r11 to r8, rax, rcx, rdx, rsi, rdi */
	__s64 system_call;
	__u64 ip, cs, flags, sp, ss;
};
#endif

#define RBP_TLS_TABLE_AT (RBP_ARM64 ? 0 : 8) /* from the thread pointer to the pointer to its blocks of TLS */
#define RBP_MUTEX_BYTES (RBP_ARM64 ? 48 : 40) /* of a pthread_mutex_t */

struct rbp_system_call {
	__s64 number;
	__u64 arguments[3], sp;
};

/* Where user code was interrupted. */
struct rbp_registers {
	__u64 ip; /* 0: not known */
	__u64 values[RBP_GENERAL_REGISTERS];
};
