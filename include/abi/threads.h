/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel keeps for each followed thread: its state, and running totals of its time. */
#pragma once
#include "abi/types.h"
#include "all_features/abi/thread.h"

/* These two have a reserve: see shares.h. */
#define RBP_MAX_THREADS 8192
#define RBP_MAX_PROCESSES 2048
#define RBP_WAIT_BUCKETS 7 /* under 10 us, under 100 us, ..., under 1 s, the rest */

/* A target is one program in one process, from fork or exec to exec or exit. Its id has the PID in the low bits. */
#define RBP_PID_BITS 22

RBP_INLINE __u64 rbp_target_id(__u32 pid, __u64 start_ns)
{
	return start_ns >> 10 << RBP_PID_BITS | pid;
}

RBP_INLINE __u32 rbp_target_pid(__u64 target)
{
	return target & ((1 << RBP_PID_BITS) - 1);
}

enum rbp_state {
	RBP_RUNNING,
	RBP_GC,
	RBP_RUNNABLE,
	RBP_GVL_WAIT,
	RBP_LOCK,
	RBP_IO,
	RBP_SLEEP,
	RBP_WAIT,
	RBP_STOPPED,
	RBP_UNKNOWN,
	RBP_STATES,
	/* The kernel sums each thread's time by group: its state, or one of two reasons for not having looked. */
	RBP_EARLY = RBP_STATES, /* the process was not yet recognised, or a long interval began unseen in a storm */
	RBP_STORM, /* the thread switches too often to classify every interval */
	RBP_GROUPS,
};

/*
 * An interval off CPU. It is in `state` until ready_ns, then waits for the GVL until woken_ns, then for a core.
 */
struct rbp_offcpu {
	__u64 start_ns; /* 0: the thread is on CPU */
	__u64 ready_ns, woken_ns; /* 0: did not happen */
	__u16 scale; /* one interval like it in this many is walked */
	__u8 group, state, flags, reserved[3];
};

enum {
	RBP_OFFCPU_WALKED = 1 << 0,
	RBP_OFFCPU_LOST = 1 << 1, /* chosen for a walk whose record was lost */
	RBP_OFFCPU_CONTINUES = 1 << 2, /* the same GVL wait as the interval before */
	RBP_OFFCPU_NO_TURN = 1 << 3, /* a GVL wait that did not end with the thread's turn */
	RBP_OFFCPU_BATCH = 1 << 4, /* many short intervals of a storm, and the runs between them */
	RBP_OFFCPU_FROZEN = 1 << 5, /* stopped by the freezer of cgroup v1 */
};

enum {
	RBP_THREAD_ENDED = 1 << 0, /* at since_ns; it stays in the map only if its record was lost */
	RBP_THREAD_LAST = 1 << 1, /* and its target with it */
	RBP_THREAD_EXECS = 1 << 2, /* to make way for another */
	RBP_THREAD_EXITING = 1 << 3, /* it ends when it next leaves its CPU */
	RBP_THREAD_EXEC_FAILED = 1 << 4, /* its process exits as one does that could not start a program */
};

/* What user space knows a thread's process to have, of what it selects by. The command and the cgroups are hashes. */
struct rbp_reported {
	__u64 command;
	__u32 user, cgroups;
};

/* A kernel thread of a followed process. Totals only grow, so that a lost record loses no time. */
struct rbp_thread {
	__u64 target; /* 0 while it is being added */
	__u32 tid, flags;
	__u64 added_ns, since_ns; /* wall_ns covers the time between these */
	__u64 cpu_ns, cpu_base_ns; /* the kernel's clock, lately and when it was added */
	struct rbp_offcpu offcpu;
	__u32 countdown, skipped; /* in a storm: intervals until the next walk, and in this batch */
	__u32 batch_jiffy, left_jiffy; /* when the batch began, and its latest interval */
	__u32 on_cpu; /* in a batch */
	__u32 backoff; /* doubles what it takes to enter a storm */
	__u64 surprised_ns; /* when its storm began, or a batch last ended in a long interval */
	__u64 pointer; /* the thread pointer */
	__u64 woken_ns; /* since it last got a CPU */
	__u64 ruby_thread, gvl; /* as last classified */
	__u64 ruby_name; /* as last reported, mixed with the thread's address */
	__u64 left_ns; /* when it last blocked */
	__u64 gc_paid_ns; /* when its walks of collections will have been paid for, at a tick each */
	__u32 pace; /* grows while it blocks at a high rate */
	__u32 site; /* where it blocked */
	__u64 wait_ns; /* the length so far of its latest GVL wait, if that may go on */
#define RBP_MEMBER_OF(name) struct rbp_##name##_thread name;
	RBP_FEATURES_WITH_ABI_THREAD(RBP_MEMBER_OF)
#undef RBP_MEMBER_OF
	__u64 wall_ns[RBP_GROUPS];
	__u64 lost_ns[RBP_GROUPS]; /* the weight of lost records */
	__u64 early_ticks_ns; /* the weight of ticks before the process was recognised */
	__u32 gvl_waits[RBP_WAIT_BUCKETS];
	__u32 lost_ticks;
	__u32 code_pages; /* of its process, as last reported */
	struct rbp_reported reported;
	__u32 family; /* the same in all forks of one program */
	bool had_no_turn; /* after its latest GVL wait */
	char comm[16];
};

_Static_assert(sizeof(struct rbp_offcpu) == 32, "no padding");
