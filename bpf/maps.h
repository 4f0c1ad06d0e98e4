/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps and settings that user space shares with the programs, and the way records reach it. */
#pragma once
#include "abi/shares.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* Set before loading. */
const volatile __u32 max_frames = 1024;
const volatile __u64 wake_at_bytes = 1;
const volatile __u64 long_offcpu_ns = 1; /* an interval this long is reported even if it was not walked */
const volatile __u64 jiffy_ns = 1;
const volatile bool follow_children = true;
const volatile bool discover = false; /* follow every exec, until user space finds that it is not Ruby */
const volatile bool walk_every_collection = false; /* also with `discover` */

/* Changed while running. */
__u64 tick_ns = 0; /* on average */
__u64 walk_interval_ns = 0; /* aim for one walk in this much of a thread's time off CPU; 0: walk every interval */
__u32 storm_scale = 1; /* in a storm, one interval in this many is walked */
bool stopped = false;
bool freezing = false; /* see freezer.h */
__u64 known[RBP_KNOWN_WORDS] = { 0 };

/* By task_struct address, which is at hand in every program and survives an exec. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_WITH_RESERVE(RBP_MAX_THREADS));
	__type(key, __u64);
	__type(value, struct rbp_thread);
} threads SEC(".maps");

/* By target. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_WITH_RESERVE(RBP_MAX_PROCESSES));
	__type(key, __u64);
	__type(value, struct rbp_vm);
} vms SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rbp_counters);
} counters SEC(".maps");

/* The time between two ticks, by CPU. A perf event's own sample_period does not follow a change. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
} periods SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

/* As a plain number: the verifier allows no arithmetic on a pointer, but forgets what it was after a byte swap. */
RBP_INLINE __u64 address_of(const void *object)
{
	__u64 address = (__u64)object;

	asm volatile("%0 = be64 %0; %0 = be64 %0" : "+r"(address));
	return address;
}

#define COUNT(counter, amount) \
	do { \
		struct rbp_counters *counters_ = bpf_map_lookup_elem(&counters, &(__u32){ 0 }); \
		if (counters_) \
			counters_->counter += (amount); \
	} while (0)

RBP_INLINE void count_time_since(__u64 start)
{
	COUNT(bpf_ns, bpf_ktime_get_ns() - start);
}

RBP_INLINE struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

/* How many keys of `threads` hash to each place. Every task on the host passes here, and this spares most a lookup. */
#define FOLLOWED_PLACES 16384
static __u32 followed[FOLLOWED_PLACES];

RBP_INLINE __u32 *followed_count(__u64 task_address)
{
	return &followed[(task_address * 0x9e3779b97f4a7c15ULL >> 50) & (FOLLOWED_PLACES - 1)];
}

RBP_INLINE struct rbp_thread *find_thread(const struct task_struct *task)
{
	__u64 key = address_of(task);
	struct rbp_thread *thread = *followed_count(key) ? bpf_map_lookup_elem(&threads, &key) : 0;

	return thread && thread->target && !stopped ? thread : 0;
}

RBP_INLINE struct rbp_record record_header(__u32 kind, const struct rbp_thread *thread, __u64 now)
{
	return (struct rbp_record){ .kind = kind, .tid = thread->tid, .target = thread->target, .time_ns = now };
}

/* For a record about a whole process. */
RBP_INLINE struct rbp_record process_header(__u32 kind, __u32 pid, __u64 target, __u64 now)
{
	return (struct rbp_record){ .kind = kind, .tid = pid, .target = target, .time_ns = now };
}

/* Has user space let so many records gather that it should be woken? */
RBP_INLINE bool is_behind(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >= wake_at_bytes;
}

/* A wake-up costs the target as much as a walk, so user space is left to its own timer unless it is needed now. */
RBP_INLINE __u64 wake_flags(bool wake)
{
	return wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

RBP_INLINE bool output(void *record, __u64 size, bool wake)
{
	if (!bpf_ringbuf_output(&records, record, size, wake_flags(wake)))
		return true;
	COUNT(lost_records, 1);
	return false;
}

RBP_INLINE bool emit(void *record, __u64 size, bool urgent)
{
	return output(record, size, urgent || is_behind());
}
