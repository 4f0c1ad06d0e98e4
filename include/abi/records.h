/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and user space tell each other. Times are CLOCK_MONOTONIC. */
#pragma once
#include "abi/kinds.h"
#include "abi/machine.h"
#include "all_features/abi/sample.h"
#include "features/context/abi.h"

#define RBP_MAX_FRAMES 8192
/* These two have a reserve: see shares.h. */
#define RBP_MAX_THREADS 8192
#define RBP_MAX_PROCESSES 2048
#define RBP_MAX_HELD 3 /* Mutexes noted for each thread, innermost first */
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

/* The collector's counters lie in one block of this size, with profile.count at RBP_GC_COUNT_AT. */
#define RBP_GC_BYTES 144
#define RBP_GC_COUNT_AT 104

enum {
	RBP_VM_STATES = 1 << 0, /* the GVL's fields passed their check */
	RBP_VM_SCAN_QUEUE = 1 << 1, /* no probe sees threads join the GVL's queue: look at it on each tick */
	RBP_VM_SPAWNING = 1 << 2, /* its forks lately only start programs: they get no copy of this */
};

/* A recognised Ruby process: everything that the walker needs. User space writes it; a fork copies it. */
struct rbp_vm {
	__u64 address; /* of rb_vm_t */
	__s64 current; /* from the thread pointer to the word with the thread's ec (3.0+) or th (2.x) */
	__u64 tls_entry; /* if not 0, that counts from the block of TLS at this offset in the thread's table of them */
	__u64 pthread_bytes; /* from a pthread id up to its thread pointer */
	__u64 leader_pointer; /* see rbp_view_spare_pointer() */
	__u64 gc_flags, gc_block; /* addresses */
	__u8 gc_info, gc_minor, gc_time[2]; /* offsets in the block; 0: absent */
	__u32 flags;
	__u32 thread_bytes; /* how much of rb_thread_t to read */
	__u32 handoffs; /* hits of the GVL probe */
	__u32 generation; /* grows when the marks or the tracers change */
	struct rbp_walker_layout layout;
	struct rbp_mark marks[RBP_MARKS];
	struct rbp_tracers tracers;
};

/* The address of vm->ractor.sync.lock (vm_core.h), from 3.0. The Ractor that holds it comes next. */
RBP_INLINE __u64 rbp_vm_lock(const struct rbp_vm *vm)
{
	return vm->address + vm->layout.vm_main_thread + 8;
}

enum {
	RBP_GC_VALID = 1 << 0,
	RBP_GC_ACTIVE = 1 << 1, /* the collector is running now */
	RBP_GC_MARKING = 1 << 2, /* a collection has begun and has yet to decide what dies */
	RBP_GC_SWEEPING = 1 << 3, /* dead objects may still look whole */
	RBP_GC_MAJOR_MASK = 0xff, /* in `info` */
	RBP_GC_MAJOR_NO_REASON = 0x80, /* a bit of that which Ruby does not use */
};

struct rbp_gc {
	__u64 time_ns; /* GC.total_time; 0 where Ruby has none */
	__u32 count, major_count; /* collections begun */
	__u32 info; /* GC.latest_gc_info's flags */
	__u32 flags;
};

/* An object that is alive now cannot be freed until this number grows. */
RBP_INLINE __u32 rbp_gc_epoch(const struct rbp_gc *gc)
{
	return gc->count - !!(gc->flags & RBP_GC_MARKING);
}

/* Likewise for an object of the old generation. */
RBP_INLINE __u32 rbp_gc_old_epoch(const struct rbp_gc *gc)
{
	return gc->major_count - ((gc->flags & RBP_GC_MARKING) && (gc->info & RBP_GC_MAJOR_MASK));
}

/* Do objects keep their addresses at this moment? A major collection's sweep may be compacting. */
RBP_INLINE bool rbp_gc_is_still(const struct rbp_gc *gc)
{
	return gc->flags &&
	       (!(gc->flags & RBP_GC_ACTIVE) || (gc->flags & RBP_GC_MARKING) || !(gc->info & RBP_GC_MAJOR_MASK));
}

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
	__u8 flags, mark; /* the index of the VM's mark for this iseq, plus one; or 0 */
};

/* An interval off CPU. It is in `state` until ready_ns, then waits for the GVL until woken_ns, then for a core.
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
	struct rbp_capture_context context;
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

struct rbp_offcpu_record {
	struct rbp_record header;
	struct rbp_offcpu offcpu;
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

struct rbp_thread_record {
	struct rbp_record header;
	struct rbp_thread thread;
};

/* A fork or an exec. */
struct rbp_target_record {
	struct rbp_record header;
	__u64 parent; /* the target that this one is a copy of; 0 after an exec */
	struct rbp_gc gc; /* the parent's */
	__u32 is_ruby; /* by its file's name; or as a fork that the kernel has given its parent's VM */
	__u32 likely; /* to be Ruby: that, or a process that was asked for */
	__u32 family, reserved;
};

/* A Ruby that is not followed has forked. The header is the child's. */
struct rbp_fork_record {
	struct rbp_record header;
	__u32 parent_pid, reserved;
};

/* What processes are selected by. */
enum {
	RBP_BY_USER = 1 << 0,
	RBP_BY_CGROUP = 1 << 1,
	RBP_BY_COMMAND = 1 << 2,
};

enum {
	RBP_CHANGE_USER = 1 << 0, /* `user` is filled in */
	RBP_CHANGE_MOVED = 1 << 1, /* to other cgroups */
	RBP_CHANGE_UNREAD = 1 << 2, /* its command line could not be read */
	RBP_CHANGE_EXEC = 1 << 3, /* `command` is the one that its program was started with */
};

#define RBP_COMMAND_BYTES 4096

/* One of those may have changed. */
struct rbp_change_record {
	struct rbp_record header;
	__u32 flags, user;
	__u32 command_bytes, reserved; /* the record ends after so many */
	char command[RBP_COMMAND_BYTES + 8];
};

/* What a listing of the host's tasks is for. Once the recording has stopped, each brings the totals up to date. */
enum rbp_listing {
	RBP_LIST_NOTHING,
	RBP_LIST_ADOPT, /* follows the processes in `wanted` */
	RBP_LIST_DISOWN, /* lets go of the targets in `unwanted` */
	RBP_LIST_TOTALS, /* writes each followed thread's totals */
	RBP_LIST_FREEZER, /* see bpf/freezer.h */
};

#define RBP_SHARE_PLACES 8192

/* Who has what of the table of threads. Two that hash alike are held to their sum, but only past its limit. */
struct rbp_shares {
	__u32 threads;
	__u32 threads_of[RBP_SHARE_PLACES]; /* by target */
	__u32 processes_of[RBP_SHARE_PLACES]; /* by family */
};

/* Summed over CPUs. */
struct rbp_counters {
	__u64 bpf_ns; /* time in the programs */
	__u64 lost_records;
	__u64 untracked_threads; /* no room in the map */
	__u64 unwalked_offcpu;
	__u64 storm_offcpu;
	__u64 probe_hits;
	__u64 busy_walks; /* a probe found its walker in use */
	__u64 lost_queued_times;
	__u64 malformed_records; /* user space counts these */
};

/* A Bloom filter of the frames that user space can name, and would still name rightly. */
#define RBP_KNOWN_WORDS 32768

RBP_INLINE __u64 rbp_known_salt(__u64 target, const struct rbp_gc *gc, bool old)
{
	return (target + ((old ? 2ULL * rbp_gc_old_epoch(gc) : 2ULL * rbp_gc_epoch(gc) + 1) << 31)) *
	       0xd6e8feb86659fd93ULL;
}

RBP_INLINE __u64 rbp_known_hash(__u64 salt, __u64 iseq, __u64 method)
{
	return ((iseq * 0x9e3779b97f4a7c15ULL + method) ^ salt) * 0xff51afd7ed558ccdULL;
}

RBP_INLINE __u32 rbp_known_word(__u64 hash)
{
	return (hash >> 49) & (RBP_KNOWN_WORDS - 1);
}

RBP_INLINE __u64 rbp_known_bits(__u64 hash)
{
	return 1ULL << (hash >> 43 & 63) | 1ULL << (hash >> 37 & 63) | 1ULL << (hash >> 31 & 63);
}

_Static_assert(sizeof(struct rbp_frame) == 32, "a frame is half a cache line");
_Static_assert(sizeof(struct rbp_offcpu) == 32, "no padding");
