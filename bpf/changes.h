/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the agent selects by can change. A thread reports a change before anything else that it sends, and the record
 * has the user and the title in it, so that it can be judged after the process has gone.
 */
#pragma once
#include "task.h"
#include "walker/walker.h"

__u32 selecting = 0; /* RBP_BY_USER and so on */
__u32 lost_moves = 0; /* between cgroups, which the ring buffer had no room to tell of */

/* One for each of a CPU's walkers, and one for the start and the end of a program. */
#define CHANGE_AT_EDGE 2

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, CHANGE_AT_EDGE + 1);
	__type(key, __u32);
	__type(value, struct rbp_change_record);
} changes SEC(".maps");

/* /proc shows these two as the first thread has them. */
RBP_INLINE __u32 user_of(const struct task_struct *task)
{
	return selecting & RBP_BY_USER ? BPF_CORE_READ(task, group_leader, real_cred, euid.val) : 0;
}

RBP_INLINE __u32 cgroups_of(const struct task_struct *task)
{
	return selecting & RBP_BY_CGROUP ? (__u64)BPF_CORE_READ(task, group_leader, cgroups) >> 3 : 0;
}

/* Puts the current task's command line in the slot's record, as get_mm_cmdline() reads it. Returns its hash, or 0. */
RBP_STEP __u64 rbp_read_command(__u32 slot)
{
	struct rbp_change_record *record = bpf_map_lookup_elem(&changes, &slot);
	const struct mm_struct *mm = BPF_CORE_READ(current_task(), mm);
	const char *start = (const char *)BPF_CORE_READ(mm, arg_start);
	__u64 size = BPF_CORE_READ(mm, arg_end) - (__u64)start, hash = 0;

	/* It has none in the middle of an exec or an exit. */
	if (!discover || !record || !start || !size)
		return 0;
	size = size < RBP_COMMAND_BYTES ? size : RBP_COMMAND_BYTES;
	RBP_OPAQUE(size);
	if (!size || size > RBP_COMMAND_BYTES || bpf_probe_read_user(record->command, size, start)) {
		record->flags |= RBP_CHANGE_UNREAD;
		return 1;
	}
	/* A title can run on into the environment. */
	if (size < RBP_COMMAND_BYTES && record->command[size - 1])
		size = bpf_probe_read_user_str(record->command, RBP_COMMAND_BYTES + 1, start) - 1;
	RBP_OPAQUE(size);
	if (size > RBP_COMMAND_BYTES) {
		record->flags |= RBP_CHANGE_UNREAD;
		return 1;
	}
	record->command_bytes = size;
	__builtin_memset(record->command + size, 0, 8);
	for (__u32 i = 0; i < RBP_COMMAND_BYTES / 8 && 8 * i < *(volatile __u32 *)&record->command_bytes; i++)
		hash = (hash ^ hash >> 29 ^ ((const __u64 *)record->command)[i]) * 0xff51afd7ed558ccdULL;
	return hash | 2;
}

RBP_INLINE bool emit_change(struct rbp_change_record *record, bool urgent)
{
	__u64 size = record->command_bytes;

	RBP_OPAQUE(size);
	return size <= RBP_COMMAND_BYTES && emit(record, sizeof(*record) - sizeof(record->command) + size, urgent);
}

RBP_STEP int rbp_report_changes(__u32 slot)
{
	const struct task_struct *task = current_task();
	struct rbp_change_record *record = bpf_map_lookup_elem(&changes, &slot);
	struct rbp_thread *thread = find_thread(task);

	if (!discover || !record || !thread)
		return true;
	record->flags = record->command_bytes = 0;
	record->user = user_of(task);

	__u32 cgroups = cgroups_of(task);
	__u64 command = selecting & RBP_BY_COMMAND ? rbp_read_command(slot) : 0;

	command = command ? command : thread->reported.command;
	if (record->user == thread->reported.user && cgroups == thread->reported.cgroups &&
	    command == thread->reported.command)
		return true;
	record->header = record_header(RBP_RECORD_CHANGE, thread, bpf_ktime_get_ns());
	record->flags |= cgroups != thread->reported.cgroups ? RBP_CHANGE_MOVED : 0;
	record->flags |= selecting & RBP_BY_USER ? RBP_CHANGE_USER : 0;
	if (!emit_change(record, true))
		return false;
	thread->reported = (struct rbp_reported){ .command = command, .user = record->user, .cgroups = cgroups };
	return true;
}

/* By the time that user space looks, a title may have taken the place of the command line. */
RBP_INLINE void report_exec(__u64 target, __u64 now)
{
	struct rbp_change_record *record = bpf_map_lookup_elem(&changes, &(__u32){ CHANGE_AT_EDGE });

	if (!discover || !(selecting & RBP_BY_COMMAND) || !record)
		return;
	record->header = process_header(RBP_RECORD_CHANGE, rbp_target_pid(target), target, now);
	record->flags = RBP_CHANGE_EXEC;
	record->command_bytes = 0;
	rbp_read_command(CHANGE_AT_EDGE);
	if (record->command_bytes)
		emit_change(record, false);
}

/* For the current task. Returns false if user space could not be told, and then nothing may be sent. */
RBP_INLINE bool report_changes(__u32 slot)
{
	/* While report_move() has told of every move, there is no need to look for those. */
	return !discover || !((selecting & ~RBP_BY_CGROUP) || lost_moves) || rbp_report_changes(slot);
}

/* A process that sleeps reports nothing, but another can move it. `thread` is NULL if it is not followed. */
RBP_INLINE void report_move(const struct task_struct *task, const struct rbp_thread *thread)
{
	__u32 pid = task_id(BPF_CORE_READ(task, group_leader));
	__u64 now = bpf_ktime_get_ns();
	bool sent = true;

	if (pid && thread) {
		/* A struct rbp_change_record without its command, as the whole is too large for the stack. */
		struct {
			struct rbp_record header;
			__u32 flags, user, command_bytes, reserved;
		} record = { .header = process_header(RBP_RECORD_CHANGE, 0, thread->target, now),
			     .flags = RBP_CHANGE_MOVED };

		_Static_assert(sizeof(record) == __builtin_offsetof(struct rbp_change_record, command),
			       "it has no command");
		sent = emit(&record, sizeof(record), true);
	} else if (pid) {
		struct rbp_record record = process_header(RBP_RECORD_UNFOLLOWED_CHANGE, pid, 0, now);

		sent = emit(&record, sizeof(record), true);
	}
	if (!sent)
		lost_moves++;
}
