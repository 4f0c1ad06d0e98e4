/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A storm is a thread that switches so often, as two threads passing messages do, that even reading the clock at each
 * switch would slow it. Its switches are then handled in batches. One interval off CPU is left open, the switches that
 * follow are only counted, and at the end the thread's CPU clock tells how much of the batch it ran. Between two
 * batches, one interval is walked. docs/waits.md says what such a profile lacks.
 */
#pragma once
#include "maps.h"

/* A thread that leaves its CPU more often than this, for this many switches over, is in a storm. */
#define STORM_INTERVAL_NS 100000
#define STORM_PACE 1024
#define STORM_BACKOFF_STEP 3
#define MAX_STORM_BACKOFF 10
#define BATCH_JIFFIES 2

/* A leaky bucket: each switch adds one, and time takes one away for each STORM_INTERVAL_NS. */
RBP_INLINE bool in_storm(struct rbp_thread *thread, __u64 now)
{
	__u64 entry = (__u64)STORM_PACE << (thread->backoff & 15), leak = (now - thread->left_ns) / STORM_INTERVAL_NS;
	__u64 pace = thread->pace + thread->skipped + 1ULL;

	pace = pace > leak ? pace - leak : 0;
	if (pace >= entry && thread->pace < entry)
		thread->surprised_ns = now;
	thread->pace = pace < entry + STORM_PACE ? pace : entry + STORM_PACE;
	if (thread->skipped)
		COUNT(storm_offcpu, thread->skipped);
	thread->left_ns = now;
	thread->skipped = 0;
	return pace >= entry;
}

RBP_INLINE bool in_batch(const struct rbp_thread *thread)
{
	return thread->offcpu.start_ns && (thread->offcpu.flags & RBP_OFFCPU_BATCH);
}

/* Counts a switch as part of the thread's batch, if it has one that goes on. Returns whether it did. */
RBP_INLINE bool count_in_batch(struct rbp_thread *thread, bool leaving, bool preempted)
{
	if (!in_batch(thread) || (__u32)bpf_jiffies64() - thread->batch_jiffy >= BATCH_JIFFIES ||
	    (leaving && !thread->countdown))
		return false;
	thread->countdown -= leaving;
	thread->skipped += leaving;
	thread->on_cpu = !leaving;
	if (leaving) {
		thread->left_jiffy = bpf_jiffies64();
		thread->offcpu.state = preempted ? RBP_RUNNABLE : RBP_UNKNOWN;
	}
	return true;
}

/*
 * The thread gets a CPU after its batch has run out. If the batch ended in a long wait, its time must not be divided
 * like that of the short ones, so it moves to another group. A thread that spends a tenth of its time in such waits is
 * badly served by batches. It leaves the storm, and needs 2^STORM_BACKOFF_STEP times as many switches to enter again.
 */
RBP_INLINE void end_batch(struct rbp_thread *thread, __u64 now)
{
	struct rbp_offcpu *offcpu = &thread->offcpu;

	if ((__u32)bpf_jiffies64() - thread->left_jiffy >= BATCH_JIFFIES) {
		offcpu->group = offcpu->state == RBP_RUNNABLE ? RBP_RUNNABLE : RBP_EARLY;
		if (10 * (now - offcpu->start_ns) < now - thread->surprised_ns) {
			thread->backoff -= thread->backoff > 0;
		} else if (offcpu->group == RBP_EARLY) {
			thread->backoff += thread->backoff < MAX_STORM_BACKOFF ? STORM_BACKOFF_STEP : 0;
			thread->pace = 0;
		}
		thread->surprised_ns = now;
	}
}
