/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's fixed-width integers, in BPF and in user space alike. */
#pragma once

#include <stdbool.h>
#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#endif

#define RBP_INLINE static inline __attribute__((always_inline, unused))
