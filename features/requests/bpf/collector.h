/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which thread spent the time that GC.total_time has gained. The counter is one for the whole process, and any thread
 * can be the first to see it grow. But the one that collected has been running for at least as long, so a thread claims
 * the growth only if it has run for half that time since it last looked.
 */
#pragma once
#include "bpf/feature.h"

#define UNCLAIMED_GC_NS 2000000000 /* growth that nobody has claimed for so long is given up */

/* For the current task, which has run for `ran_ns`. Ruby has the counter from 3.1. */
RBP_STEP __u64 rbp_collector_claim(__u64 target, __u64 ran_ns, __u64 now)
{
	struct rbp_vm *vm = bpf_map_lookup_elem(&vms, &target);

	if (!vm || !vm->gc_time[0])
		return 0;
	__u64 total = walker_word(0, vm->gc_block + vm->gc_time[0]) +
		      (vm->gc_time[1] ? walker_word(0, vm->gc_block + vm->gc_time[1]) : 0);
	struct rbp_requests_vm *own = &vm->requests;
	/* The claim is one more than the counter, so that 0 can say that there has been none. */
	__u64 growth = own->claimed_gc_ns ? total + 1 - own->claimed_gc_ns : 0;
	bool is_mine = growth / 2 <= ran_ns;

	if (!is_mine && !own->unclaimed_since_ns)
		own->unclaimed_since_ns = now;
	if (!is_mine && now - own->unclaimed_since_ns < UNCLAIMED_GC_NS)
		return 0;
	if (growth || !own->claimed_gc_ns) {
		own->claimed_gc_ns = total + 1;
		own->unclaimed_since_ns = 0;
	}
	return is_mine ? growth : 0;
}
