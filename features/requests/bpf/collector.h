/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which thread spent the time that GC.total_time has gained. The counter is one for the whole process, and any thread
 * can be the first to see it grow. But the one that collected has been running for at least as long, so a thread claims
 * a gain only if it has run for half that time since it last looked.
 *
 * A gain that its finder cannot claim is left for the threads that have yet to look. Each gain is judged alone: one
 * that nobody ever claims must not make the later ones look too large.
 */
#pragma once
#include "bpf/feature.h"

/* For the current task, which has run for `ran_ns` since it looked at `looked_ns`. Ruby has the counter from 3.1. */
RBP_STEP __u64 rbp_collector_claim(__u64 target, __u64 ran_ns, __u64 looked_ns, __u64 now)
{
	struct rbp_vm *vm = bpf_map_lookup_elem(&vms, &target);

	if (!vm || !vm->gc_time[0])
		return 0;
	__u64 total = user_word(vm->gc_block + vm->gc_time[0]) +
		      (vm->gc_time[1] ? user_word(vm->gc_block + vm->gc_time[1]) : 0);
	struct rbp_gc_gains *gains = &vm->requests.gc;
	__u64 claimed = 0;

	/* Another CPU may have read the counter after this one. */
	if (total >= gains->seen_ns) {
		__u64 gain = gains->seen_ns ? total + 1 - gains->seen_ns : 0;

		gains->seen_ns = total + 1;
		if (gain / 2 <= ran_ns)
			claimed = gain;
		else
			gains->left[gains->left_count++ % RBP_LEFT_GAINS] = (struct rbp_gc_gain){ gain, now };
	}
	if (gains->left[(gains->left_count - 1) % RBP_LEFT_GAINS].found_ns <= looked_ns)
		return claimed;
	for (int i = 0; i < RBP_LEFT_GAINS; i++) {
		struct rbp_gc_gain *left = &gains->left[i];

		if (left->found_ns > looked_ns && (claimed + left->ns) / 2 <= ran_ns) {
			claimed += left->ns;
			left->ns = 0;
		}
	}
	return claimed;
}
