/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The freezer of cgroup v1 freezes and thaws a sleeping task where it lies, with no switch. So once one thread is seen
 * frozen, user space lists the tasks again and again until all have thawed, and each listing corrects their intervals.
 */
#pragma once
#include "offcpu.h"

RBP_INLINE void follow_freezer(struct rbp_thread *thread, const struct task_struct *task, __u64 now)
{
	bool frozen = task_is_in_freezer(task), was_frozen = thread->offcpu.flags & RBP_OFFCPU_FROZEN;

	freezing |= frozen;
	if (!thread->offcpu.start_ns || thread->offcpu.start_ns > now || frozen == was_frozen ||
	    task_is_runnable(task) || in_batch(thread))
		return;
	close_offcpu(thread, now);
	/* The thread may have got a CPU while the record was being sent, and then that has counted the time since. */
	if (*(volatile __u64 *)&thread->since_ns != now)
		return;
	open_unseen_offcpu(thread, frozen ? RBP_STOPPED : RBP_EARLY, now);
	thread->offcpu.flags = frozen ? RBP_OFFCPU_FROZEN : 0;
	COUNT(unwalked_offcpu, 1);
}
