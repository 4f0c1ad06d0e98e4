/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * From Ruby 3.3, a thread woken from an untimed wait is put in the GVL's queue by its waker, and the kernel hears
 * nothing until the GVL is its own. So a probe in the waker notes when the thread was queued, and its
 * time off CPU is later split there: before, its own wait; after, the wait for the GVL.
 */
#pragma once
#include "walker_host.h"

#define QUEUE_SCAN_LIMIT 16
#define ALREADY_THERE (-17) /* -EEXIST */

/* When each was queued, by queued_key(). A thread has at most one, which goes when the thread next runs or is followed
 * no further. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RBP_WITH_RESERVE(RBP_MAX_THREADS));
	__type(key, __u64);
	__type(value, __u64);
} queued_times SEC(".maps");

/* By thread pointer, which is known also for a thread that has slept since before the recording. */
RBP_INLINE __u64 queued_key(__u64 target, __u64 thread_pointer)
{
	return target * 0xff51afd7ed558ccdULL + thread_pointer;
}

RBP_INLINE void note_queued(__u64 target, const struct rbp_vm *vm, __u64 ruby_thread, __u64 now, bool keep_earlier)
{
	__u64 native = user_word(ruby_thread + vm->layout.thread_native);
	__u64 pthread = native ? user_word(native + vm->layout.thread_pthread) : 0;
	__u64 key = queued_key(target, pthread + vm->pthread_bytes);

	if (!pthread)
		return;
	/* The entry of a thread that is not followed would stay for ever. */
	int ret = some_left_out && rbp_lacks_threads(target)
			  ? -1
			  : bpf_map_update_elem(&queued_times, &key, &now, keep_earlier ? BPF_NOEXIST : BPF_ANY);

	if (ret && ret != ALREADY_THERE)
		COUNT(lost_queued_times, 1);
}

/* When the thread was queued, or 0. */
RBP_INLINE __u64 peek_queued_time(const struct rbp_thread *thread)
{
	const __u64 *time_ns =
		bpf_map_lookup_elem(&queued_times, &(__u64){ queued_key(thread->target, thread->pointer) });

	return time_ns ? *time_ns : 0;
}

/* Likewise, and uses it up. */
RBP_INLINE __u64 take_queued_time(const struct rbp_thread *thread)
{
	__u64 time_ns = peek_queued_time(thread);

	if (time_ns)
		bpf_map_delete_elem(&queued_times, &(__u64){ queued_key(thread->target, thread->pointer) });
	return time_ns;
}

/* Without the probe, the holder's ticks note whoever they find in the queue: up to one tick late. */
RBP_INLINE void scan_gvl_queue(struct rbp_walker *walker, __u64 now)
{
	const struct rbp_walker_layout *layout = &walker->vm.layout;
	__u64 head = walker->record.view.gvl - layout->gvl_owner + layout->gvl_queue, node = head;

	for (int i = 0; i < QUEUE_SCAN_LIMIT; i++) {
		node = walker_word(walker, node);
		if (!node || node == head)
			break;
		note_queued(walker->record.header.target, &walker->vm, node - layout->thread_gvl_node, now, true);
	}
}
