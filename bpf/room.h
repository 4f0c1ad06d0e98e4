/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Room in the table of threads and in the ring buffer, by the rule in shares.h. */
#pragma once
#include "task.h"
#include "walker/walker.h"

#define BACKLOG_PLACES 1024
#define RING_PLACE_BYTES 512 /* about the least that a walk takes */

struct rbp_shares shares = { 0 };
bool some_left_out = false; /* some thread has been left out */

/* By PID. User space removes them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct rbp_left_out);
} left_out SEC(".maps");

/* An exec picks the stack's address at random, and a fork keeps it. */
RBP_INLINE __u32 family_of(const struct task_struct *task)
{
	return BPF_CORE_READ(task, mm, start_stack) * 0x9e3779b97f4a7c15ULL >> 32;
}

/* Once thread ids have wrapped around, a listing can come to a process's first thread after its others. */
RBP_STEP int rbp_has_room_for_thread(__u64 target, __u32 tid, __u32 family)
{
	__u32 held = tid == rbp_target_pid(target) ? 0 : shares.threads_of[rbp_share_place(target)];

	return rbp_share_allows(RBP_MAX_THREADS, shares.threads, held, shares.processes_of[rbp_share_place(family)]);
}

/* NULL unless the task's process now has threads that are left out. */
RBP_INLINE struct rbp_left_out *left_out_of(const struct task_struct *task)
{
	struct rbp_left_out *own =
		some_left_out ? bpf_map_lookup_elem(&left_out, &(__u32){ task_id(BPF_CORE_READ(task, group_leader)) })
			      : 0;

	return own && own->threads > own->ended ? own : 0;
}

RBP_STEP int rbp_lacks_threads(__u64 target)
{
	const struct rbp_left_out *own = bpf_map_lookup_elem(&left_out, &(__u32){ rbp_target_pid(target) });

	return own && own->target == target && own->threads > own->ended;
}

enum leaving {
	LEFT_NEW,
	LEFT_LISTED, /* listings go by tid, and meet a thread more than once */
	LEFT_FOR_GOOD, /* its end will not be seen, or has been */
};

/* Counts a thread, for the target if that is not 0. */
RBP_STEP int rbp_leave_out(__u64 target, __u32 tid, enum leaving how)
{
	__u32 pid = rbp_target_pid(target);
	struct rbp_left_out *own = bpf_map_lookup_elem(&left_out, &pid);

	some_left_out = true;
	if (target && (!own || own->target != target)) {
		bpf_map_update_elem(&left_out, &pid, &(struct rbp_left_out){ .target = target }, BPF_ANY);
		own = bpf_map_lookup_elem(&left_out, &pid);
	}
	if (own && how == LEFT_LISTED && tid <= own->highest_tid)
		return 0;
	COUNT(untracked_threads, 1);
	if (own) {
		__sync_fetch_and_add(&own->threads, 1);
		__sync_fetch_and_add(&own->ended, how == LEFT_FOR_GOOD);
		if (how != LEFT_FOR_GOOD && tid > own->highest_tid)
			own->highest_tid = tid;
	}
	return 0;
}

static struct backlog {
	__u64 bytes, end;
} backlogs[BACKLOG_PLACES];

/* What a target has in the ring buffer is at most what it sent, and lies between the reader and its last record. */
RBP_STEP int rbp_take_ring(__u64 target, __u32 family, __u64 size)
{
	__u64 read = bpf_ringbuf_query(&records, BPF_RB_CONS_POS);
	__u64 end = bpf_ringbuf_query(&records, BPF_RB_PROD_POS) + size;
	__u64 limit = bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 5 * 4;
	struct backlog *own = &backlogs[rbp_share_place(target) & (BACKLOG_PLACES - 1)];
	__u64 unread = own->end > read ? own->end - read : 0, held = own->bytes < unread ? own->bytes : unread;

	if (!rbp_share_allows(limit / RING_PLACE_BYTES, (end - read) / RING_PLACE_BYTES, held / RING_PLACE_BYTES,
			      shares.processes_of[rbp_share_place(family)]))
		return false;
	own->bytes = held + size;
	own->end = end;
	return true;
}

/* As emit(), for the records that a process can make without end. Shares are kept only while the reader is behind. */
RBP_INLINE bool emit_shared(const struct rbp_thread *thread, void *record, __u64 size, bool urgent)
{
	bool behind = is_behind();

	if (!behind || rbp_take_ring(thread->target, thread->family, size))
		return output(record, size, urgent || behind);
	COUNT(lost_records, 1);
	return false;
}
