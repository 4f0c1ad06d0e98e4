/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Threads that switch too often for each switch to be timed. docs/waits.md says what their profiles lack. */
#pragma once
#include "maps.h"

/* A thread that leaves its CPU more often than this, for this many switches over, is in a storm. */
#define STORM_INTERVAL_NS 100000
#define STORM_PACE 1024
#define STORM_BACKOFF_STEP 3
#define MAX_STORM_BACKOFF 10
#define STRETCH_JIFFIES 2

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

RBP_INLINE bool in_stretch(const struct rbp_thread *thread)
{
	return thread->offcpu.start_ns && (thread->offcpu.flags & RBP_OFFCPU_STRETCH);
}

/*
 * In a storm even reading the clock costs too much. Between two walks one span is left open, as a stretch, and the
 * thread's switches are passed over; its CPU clock then tells how much of that it ran. Returns whether this one is.
 */
RBP_INLINE bool pass_over(struct rbp_thread *thread, bool leaving, bool preempted)
{
	if (!in_stretch(thread) || (__u32)bpf_jiffies64() - thread->stretch_jiffy >= STRETCH_JIFFIES ||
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
 * The thread gets a CPU after its stretch has run out. If its last span was a long one, the quick ones do not speak for
 * it. Should such spans be a tenth of its time, it takes ever more to count as in a storm again.
 */
RBP_INLINE void end_stretch(struct rbp_thread *thread, __u64 now)
{
	struct rbp_offcpu *offcpu = &thread->offcpu;

	if ((__u32)bpf_jiffies64() - thread->left_jiffy >= STRETCH_JIFFIES) {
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
