/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * All that a feature's BPF code may use of the core: the maps and the ring buffer (maps.h), the walker
 * (walker_host.h), and the hooks below.
 *
 * A feature's bpf/hooks.h is compiled into the one BPF object. It may define programs and maps of its own, and it
 * defines `static const struct rbp_bpf_hooks NAME_bpf_hooks`. As that is a constant, the compiler turns each hook into
 * a direct call or into nothing, which is all that the verifier accepts.
 */
#pragma once
#include "walker_host.h"

/* Any of these may be missing. In the first five the thread is the current task, and the walker has its view. */
struct rbp_bpf_hooks {
	/* At a tick, just before its walk is sent. */
	void (*tick)(struct bpf_perf_event_data *ctx, const struct rbp_thread *thread, rbp_walker_ref ref, __u64 now);
	/* The thread blocks, and thread->offcpu.state says how. This may change walker->wait. */
	void (*block)(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread, __u64 now);
	/* The thread leaves its CPU and was chosen for a walk, which is about to be sent. */
	void (*leave_cpu)(void *ctx, const struct task_struct *task, const struct rbp_thread *thread,
			  rbp_walker_ref ref, __u64 now);
	/* The thread starts a collection, and its walk has been sent. */
	void (*collect)(struct rbp_walker *walker);
	/* A walk of any kind has been made, and is about to be sent. This may fill the feature's part of the record. */
	void (*walk)(struct rbp_walker *walker, rbp_walker_ref ref, struct rbp_thread *thread);
	/*
	 * Every switch of a followed thread: before its interval off CPU is opened, and after that is closed. `now` is
	 * 0 for a switch that is only counted, in a storm. The thread that leaves is the current task. A switch-in that
	 * the kernel did not report comes late, with its likely time: at the next tick, switch or walker_acquire().
	 */
	void (*switch_out)(struct rbp_thread *thread, bool preempted, __u64 now);
	void (*switch_in)(struct rbp_thread *thread, const struct task_struct *task, __u64 now);
	/* The current task has made a thread or a process, which is followed from now on. */
	void (*start)(const struct rbp_thread *parent, const struct task_struct *child);
	/* The current task is followed no further, and its totals are about to be sent with these flags. */
	void (*end)(struct rbp_thread *thread, __u32 flags, __u64 now);
	/* A target has forked, and user space has yet to hear of the new one. */
	void (*fork)(__u64 parent, __u64 child);
};
