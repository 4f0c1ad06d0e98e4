/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* With --alloc: what the probes that may be in for windows only have in common. */
#pragma once
#include "bpf/feature.h"
#include "features/memory/abi/allocator.h"
#include "features/memory/abi/window.h"

#define STRIDE (1U << 22)

const volatile bool allocations = false;

/* User space sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct rbp_window_key);
	__type(value, struct rbp_window);
} windows SEC(".maps");

/* NULL unless it is open. */
RBP_INLINE const struct rbp_window *window_at(__u64 target, __u64 kind, __u64 now)
{
	const struct rbp_window *window = bpf_map_lookup_elem(&windows, &(struct rbp_window_key){ target, kind });

	return window && now >= window->open_ns && now < window->close_ns ? window : 0;
}

RBP_INLINE __u64 register_value(const struct pt_regs *ctx, __u64 index)
{
	__u64 value = 0;

#pragma unroll
	for (__u64 i = 0; i < RBP_GENERAL_REGISTERS; i++) {
		__u64 candidate = ((const volatile __u64 *)ctx)[i];

		value = i == index ? candidate : value;
	}
	return value;
}

/* How many random points a step of less than a stride passes. Each stride has one, so samples are evenly spread. */
RBP_INLINE __u64 points_passed(struct rbp_stride *stride, __u32 step)
{
	__u32 from = stride->place, to = from + step;
	__u64 points = from <= stride->point && stride->point < to;

	if (to >= STRIDE) {
		to -= STRIDE;
		stride->point = bpf_get_prandom_u32() % STRIDE;
		points += stride->point < to;
	}
	stride->place = to;
	return points;
}

RBP_INLINE void report_burst(const struct rbp_thread *thread, const struct rbp_window *window,
			     struct rbp_hit_rate *rate, __u64 now)
{
	struct rbp_record record = record_header(RBP_RECORD_BURST, thread, now);

	if (now - rate->since_ns > RBP_BURST_NS)
		*rate = (struct rbp_hit_rate){ .since_ns = now };
	if (++rate->hits == window->most_hits && window->scale == RBP_ALLOC_UNIT)
		emit(&record, sizeof(record), true);
}
