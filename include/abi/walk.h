/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One walk of a thread's stack: the record that BPF sends and that user space makes of a sleeping thread. */
#pragma once
#include "abi/kinds.h"
#include "abi/machine.h"
#include "abi/threads.h"
#include "abi/vm.h"
#include "all_features/abi/sample.h"

#define RBP_MAX_FRAMES 8192
#define RBP_MAX_HELD 3 /* Mutexes noted for each thread, innermost first */

enum {
	RBP_VIEW_HOLDS_GVL = 1 << 0,
	RBP_VIEW_MN = 1 << 1, /* an M:N thread, which borrows kernel threads */
	RBP_VIEW_PARKED = 1 << 2, /* and has none now */
	RBP_VIEW_QUEUED = 1 << 3, /* for the GVL */
	RBP_VIEW_GVL_FREE = 1 << 4,
	RBP_VIEW_HOLDS_VM_LOCK = 1 << 5, /* its Ractor does */
	RBP_VIEW_VM_LOCK_TAKEN = 1 << 6, /* by another Ractor */
};

enum rbp_lock_kind {
	RBP_LOCK_MUTEX, /* awaited: its rb_mutex_t. Or 0, for a lock that only its methods' names show */
	RBP_LOCK_AUTOLOAD, /* awaited: the thread that loads */
	RBP_LOCK_VM, /* or the collector's barrier. awaited: the VM */
	RBP_LOCK_NATIVE,
	RBP_LOCK_FILE,
};

/* A Ruby thread at one moment. All zero for a kernel thread that runs none. */
struct rbp_view {
	__u64 thread, ec;
	__u64 name, block; /* Thread#name, and the Proc that it runs, as VALUEs */
	__u64 gvl; /* names the GVL that it needs: each Ractor has one */
	__u64 awaited; /* in RBP_LOCK: see enum rbp_lock_kind */
	__u64 held[RBP_MAX_HELD]; /* rb_mutex_t addresses */
	__u8 state; /* if it is off CPU and not runnable */
	__u8 lock;
	__u16 suspended; /* a bit for each of `held` that belongs to another fiber than the one that runs */
	__u32 flags;
};

/* Could the thread's system call change its state? The VM lock can hold up an M:N thread at any step of a wait. */
RBP_INLINE bool rbp_view_needs_call(const struct rbp_view *view)
{
	return view->gvl && (view->state == RBP_IO || (view->flags & RBP_VIEW_MN));
}

enum rbp_frame_kind {
	RBP_KIND_RUBY,
	RBP_KIND_RESCUE, /* a rescue or ensure clause, which stands for its caller */
	RBP_KIND_C,
	RBP_KIND_BROKEN, /* unreadable, or half built */
	RBP_KIND_HIDDEN, /* a block written in C, or a placeholder: not in Ruby's backtraces either */
	RBP_KIND_TRUNCATED, /* stands for the frames left out */
};

enum {
	RBP_FRAME_UNSEEN = 1 << 0, /* user space may have no name for it */
	RBP_FRAME_JIT = 1 << 1, /* a leaf in compiled code, whose pc is not kept current */
};

struct rbp_frame {
	__u64 iseq, method, pc;
	__u32 identity; /* of the objects at those addresses; 0 unless unseen */
	__u16 kind;
	__u8 flags;
	bool is_revisited; /* a feature looks at it in every walk, even if it has not changed */
};

/* In `walker`: user space made the walk. */
#define RBP_NO_WALKER 0xffffffff

struct rbp_walk_record {
	struct rbp_record header;
	struct rbp_offcpu offcpu; /* for RBP_RECORD_OFFCPU_START */
	struct rbp_view view;
	struct rbp_gc gc;
	union {
		struct rbp_registers registers; /* in the core's kinds of walk: see rbp_record_registers() */
		union {
#define RBP_SAMPLE_MEMBER(name) struct rbp_##name##_sample name;
			RBP_FEATURES_WITH_ABI_SAMPLE(RBP_SAMPLE_MEMBER)
#undef RBP_SAMPLE_MEMBER
		} sample; /* in a feature's own */
	};
#define RBP_MEMBER_OF(name) struct rbp_##name##_walk name;
	RBP_FEATURES_WITH_ABI_WALK(RBP_MEMBER_OF)
#undef RBP_MEMBER_OF
	__u64 leaf; /* the address of its control frame */
	__u64 period_ns; /* for RBP_RECORD_TICK */
	__u32 frame_count; /* that follow, leaf first */
	__u32 shared; /* and the count of those at the root that are as in the last record of this walker */
	__u32 walker;
	__u32 failed; /* the stack could not be read */
};

RBP_INLINE const struct rbp_frame *rbp_record_frames(const struct rbp_walk_record *record)
{
	return (const struct rbp_frame *)(record + 1);
}

/* Where the thread's code was interrupted; NULL if that is not known. */
RBP_INLINE const struct rbp_registers *rbp_record_registers(const struct rbp_walk_record *record)
{
	return rbp_record_is_cores(&record->header) && record->registers.ip ? &record->registers : 0;
}

_Static_assert(sizeof(struct rbp_frame) == 32, "a frame is half a cache line");
