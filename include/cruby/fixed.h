/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What is the same in the stacks and threads of every CRuby that rbperf reads. */
#pragma once
#include "abi/types.h"

/* The start of rb_control_frame_t (vm_core.h). */
struct rbp_cfp {
	__u64 pc, sp, iseq, self, ep;
};

/* The three words that end at an environment pointer: ep[-2], ep[-1] and ep[0] (vm_core.h). */
struct rbp_env {
	__u64 method, previous, flags;
};

/* rb_callable_method_entry_t (method.h). An svar keeps its method entry where this has defined_class. */
struct rbp_method_entry {
	__u64 flags, defined_class, definition, called_id, owner;
};

/* In an environment's flags: VM_ENV_FLAG_LOCAL and VM_FRAME_MAGIC_* (vm_core.h). */
enum {
	RBP_ENV_LOCAL = 0x2,
	RBP_MAGIC_MASK = 0x7fff0001,
	RBP_MAGIC_METHOD = 0x11110001,
	RBP_MAGIC_BLOCK = 0x22220001,
	RBP_MAGIC_CLASS = 0x33330001,
	RBP_MAGIC_TOP = 0x44440001,
	RBP_MAGIC_CFUNC = 0x55550001,
	RBP_MAGIC_IFUNC = 0x66660001,
	RBP_MAGIC_EVAL = 0x77770001,
	RBP_MAGIC_RESCUE = 0x78880001,
	RBP_MAGIC_DUMMY = 0x79990001,
};

/* The type in an object's flags: enum ruby_value_type. */
enum {
	RBP_T_MASK = 0x1f,
	RBP_T_OBJECT = 0x01,
	RBP_T_CLASS = 0x02,
	RBP_T_MODULE = 0x03,
	RBP_T_FLOAT = 0x04,
	RBP_T_STRING = 0x05,
	RBP_T_ARRAY = 0x07,
	RBP_T_HASH = 0x08,
	RBP_T_STRUCT = 0x09,
	RBP_T_BIGNUM = 0x0a,
	RBP_T_DATA = 0x0c,
	RBP_T_SYMBOL = 0x14,
	RBP_T_IMEMO = 0x1a, /* one of the VM's own objects, such as an iseq */
	RBP_T_ICLASS = 0x1c, /* stands for a module among a class's ancestors */
	RBP_T_ZOMBIE = 0x1d, /* dead, and waiting for its finalizer */
	RBP_T_MOVED = 0x1e, /* the old slot of an object that compaction moved */
};

/* The flags whose meaning depends on the type: RUBY_FL_USER0 and up. An imemo has its kind in the first few. */
#define RBP_USER_SHIFT 12
#define RBP_USER_FLAG(number) (1ULL << (RBP_USER_SHIFT + (number)))
#define RBP_IMEMO(kind) ((kind) << RBP_USER_SHIFT | RBP_T_IMEMO)

/* enum rb_thread_status (vm_core.h), which is the first two bits of its byte. */
enum {
	RBP_STATUS_RUNNABLE,
	RBP_STATUS_STOPPED,
	RBP_STATUS_STOPPED_FOREVER,
	RBP_STATUS_KILLED,
	RBP_STATUS_MASK = 3,
};

/* rb_execution_context_t (vm_core.h) begins with the address of its stack, and the size of that in words. */
#define RBP_EC_STACK 0
#define RBP_EC_STACK_WORDS 8

/* Rules out nil, false and every other special constant. */
RBP_INLINE bool rbp_is_pointer(__u64 value)
{
	return value >= 4096 && !(value & 7);
}
