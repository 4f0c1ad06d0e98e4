/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs and user space tell each other, besides walks. Times are CLOCK_MONOTONIC. */
#pragma once
#include "abi/ivars.h"
#include "abi/known.h"
#include "abi/walk.h"

struct rbp_offcpu_record {
	struct rbp_record header;
	struct rbp_offcpu offcpu;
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
