/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads a task_struct, across kernel versions. */
#pragma once
#include "maps.h"

/* rbperf's own PID namespace, learned when it first lists the tasks. */
__u32 namespace_level = 0;
__u64 namespace_address = 0;

RBP_INLINE struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) + (__u64)level * bpf_core_type_size(struct upid);
}

RBP_INLINE void learn_namespace(void)
{
	struct task_struct *self = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(self, thread_pid);

	namespace_level = BPF_CORE_READ(pid, level);
	namespace_address = (__u64)BPF_CORE_READ(upid_at(pid, namespace_level), ns);
}

/* The task's id in rbperf's namespace, or 0. */
RBP_INLINE __u32 task_id(const struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *id = upid_at(pid, namespace_level);

	if (BPF_CORE_READ(pid, level) < namespace_level || (__u64)BPF_CORE_READ(id, ns) != namespace_address)
		return 0;
	return BPF_CORE_READ(id, nr);
}

/* For this and the next three, the task must be a pointer that the verifier knows the type of. */
RBP_INLINE __u64 task_state(const struct task_struct *task)
{
	return bpf_core_field_exists(task->__state) ? task->__state : ((const struct task_struct___old *)task)->state;
}

/* On a CPU or waiting for one. */
RBP_INLINE bool task_is_runnable(const struct task_struct *task)
{
	return !task_state(task);
}

/* By the freezer of cgroup v1, or for a suspend. */
RBP_INLINE bool task_is_frozen(const struct task_struct *task)
{
	return (task_state(task) & TASK_FROZEN) || (task->flags & PF_FROZEN);
}

/* By a signal, a debugger or a freezer. To cgroup v2 a parent in vfork() is `frozen` too. */
RBP_INLINE bool task_is_stopped(const struct task_struct *task)
{
	return (task_state(task) & TASK_STOPPED_OR_TRACED) || task_is_frozen(task) ||
	       ((task->jobctl & JOBCTL_TRAP_FREEZE) && bpf_core_field_exists(task->frozen) &&
		BPF_CORE_READ_BITFIELD_PROBED(task, frozen));
}

/* Is its cgroup v1 frozen? Before Linux 6.1, a task that was asleep has no flag for that. */
RBP_INLINE bool task_is_in_freezer(const struct task_struct *task)
{
	const struct freezer *freezer = 0;

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, freezer_cgrp_id))
		return false;
	const struct css_set *set = BPF_CORE_READ(task, cgroups);

	bpf_probe_read_kernel(&freezer, sizeof(void *),
			      (const char *)set + bpf_core_field_offset(set->subsys) +
				      sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, freezer_cgrp_id));
	return BPF_CORE_READ(freezer, state) & CGROUP_FREEZING;
}

RBP_INLINE bool task_is_on_cpu(const struct task_struct *task)
{
	/* A kernel for one CPU has no such field, and rbperf has that CPU. */
	return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}
