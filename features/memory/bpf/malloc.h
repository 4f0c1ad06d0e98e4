/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* With --alloc: the probes that sample buffers by their bytes. */
#pragma once
#include "bpf/feature.h"
#include "features/memory/abi/buffers.h"
#include "features/memory/bpf/window.h"

#define CHUNK_HEADER 8
#define FADE_WALKS 16 /* the recent bytes are those of the time that so many walks may take */
#define TRAP_NS 2000 /* what a hit takes from the process's time in a window, as near as is known */
#define MOST_DILATION 4

/* Both by target. User space sets their sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct rbp_buffer_settings);
} buffer_settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct rbp_buffer_states);
} buffer_states SEC(".maps");

RBP_INLINE __u64 frame_pointer(const struct pt_regs *registers)
{
#if RBP_ARM64
	return registers->regs[29];
#else
	return registers->bp;
#endif
}

RBP_INLINE __u64 stack_word(__u64 address)
{
	/* On arm64 a return address may be signed. */
	return user_word(address) & ((1ULL << 48) - 1);
}

/* In _int_malloc(): was malloc() called by Ruby's allocator? Else this is a library's, or part of a realloc(). */
RBP_STEP int rbp_is_rubys_malloc(__u64 target, __u64 sp, __u64 fp)
{
	const struct rbp_buffer_settings *settings = bpf_map_lookup_elem(&buffer_settings, &target);
	__u64 place = 0;

	if (!settings)
		return false;
	__u64 caller = settings->frames.return_at ? stack_word(sp + settings->frames.return_at) : 0;

	if (!settings->frames.return_at)
		place = stack_word(fp) + 8;
	for (int i = 0; i < RBP_MALLOC_CALLERS && caller && !place; i++)
		if (settings->frames.callers[i].address == caller)
			place = sp + settings->frames.callers[i].return_at;
	caller = place ? stack_word(place) : 0;
	for (int i = 0; i < RBP_BUFFER_SITES; i++)
		if (caller - settings->xmallocs[i].start < settings->xmallocs[i].bytes)
			return true;
	return false;
}

/* Numbers the sites of all probes in turn. Returns a number past them if none has this address. */
RBP_STEP int rbp_buffer_site_at(__u64 target, __u64 ip)
{
	const struct rbp_buffer_settings *settings = bpf_map_lookup_elem(&buffer_settings, &target);

	for (int kind = 0; settings && kind < RBP_BUFFER_PROBES; kind++)
		for (int i = 0; i < RBP_BUFFER_SITES; i++)
			if (settings->probes[kind].sites[i] == ip)
				return kind * RBP_BUFFER_SITES + i;
	return RBP_BUFFER_PROBES * RBP_BUFFER_SITES;
}

/* What the hit adds. A buffer that grows out of being small brings all its bytes, which no probe has counted. */
RBP_INLINE __u64 new_bytes(const struct pt_regs *ctx, const struct rbp_buffer_probe *probe, __u64 site, __u64 target)
{
	__u64 size = register_value(ctx, probe->size_registers[site]) - (probe->in_malloc ? CHUNK_HEADER : 0);

	if (size < probe->least_bytes || size > probe->most_bytes)
		return 0;
	if (probe->in_malloc)
		return rbp_is_rubys_malloc(target, ctx->sp, frame_pointer(ctx)) ? size : 0;
	__u64 old = register_value(ctx, probe->old_size_registers[site]);

	return old < probe->least_bytes ? size : old < size ? size - old : 0;
}

/* The process gets less done in a window than outside, by what its hits so far have taken. */
RBP_INLINE __u64 scale_of(const struct rbp_window *window, struct rbp_buffer_state *state, __u64 now)
{
	__u64 elapsed = now - window->open_ns + 1;
	__u64 taken = state->window == window->number ? (__u64)state->window_hits * TRAP_NS : 0;
	__u64 most = elapsed - elapsed / MOST_DILATION - 1;

	state->window_hits = taken ? state->window_hits + 1 : 1;
	state->window = window->number;
	if (window->scale == RBP_ALLOC_UNIT)
		return RBP_ALLOC_UNIT;
	return window->scale * elapsed / (elapsed - (taken < most ? taken : most));
}

/* Each byte has the same chance, which follows the recent bytes. Returns 0, or the sample's weight. */
RBP_INLINE __u64 choose_buffer(const struct rbp_window *window, struct rbp_buffer_state *state, __u64 bytes, __u64 now)
{
	__u64 fade_ns = FADE_WALKS * window->walk_interval_ns + 1, since = now - state->recent_ns;
	__u64 recent = state->recent_bytes;

	/* The time between two windows is no lull. */
	if (window->scale != RBP_ALLOC_UNIT)
		since = state->recent_ns < window->open_ns ? 0 : since * window->scale / RBP_ALLOC_UNIT;
	recent = since < 64 * fade_ns ? recent / (1024 + 1024 * since / fade_ns) * 1024 : 0;
	state->recent_bytes = recent + bytes;
	state->recent_ns = now;
	recent /= FADE_WALKS;
	return bytes >= recent ? bytes : recent * points_passed(&state->stride, bytes * STRIDE / recent);
}

RBP_INLINE bool send_buffer(struct rbp_thread *thread, const struct rbp_window *window, __u64 bytes, __u64 weight,
			    __u64 now)
{
	rbp_walker_ref ref = walker_for(true);
	struct rbp_walker *walker = walker_at(ref);
	bool sent = false;

	if (!walker || !walker_acquire(walker, thread, now))
		return false;
	if (walker_begin(walker, thread)) {
		walker->record.sample.memory =
			(struct rbp_memory_sample){ .kind = RBP_SAMPLE_BUFFER,
						    .weight = weight,
						    .bytes = bytes,
						    .in_window = window->scale != RBP_ALLOC_UNIT };
		look_at_current(walker, ref, thread);
		sent = walker_send(walker, ref, thread, RBP_RECORD_ALLOCATION, now);
	}
	walker_release(walker);
	return sent;
}

/* Where Ruby counts a block that it has had from malloc() or realloc(), or where glibc finds that one is large. */
SEC("uprobe")
int on_buffer(struct pt_regs *ctx)
{
	struct rbp_thread *thread = find_thread(current_task());
	const struct rbp_buffer_settings *settings =
		thread ? bpf_map_lookup_elem(&buffer_settings, &thread->target) : 0;
	struct rbp_buffer_states *states = settings ? bpf_map_lookup_elem(&buffer_states, &thread->target) : 0;

	if (!states)
		return 0;
	__u64 now = bpf_ktime_get_ns(), site = (__u32)rbp_buffer_site_at(thread->target, ctx->ip);
	__u64 kind = site / RBP_BUFFER_SITES;
	const struct rbp_window *window = window_at(thread->target, kind, now);

	RBP_OPAQUE(kind);
	if (kind >= RBP_BUFFER_PROBES)
		return 0;
	struct rbp_buffer_state *state = &states->of[kind];

	__sync_fetch_and_add(&state->totals.hits, 1);
	if (!window)
		return 0;
	__u64 scale = scale_of(window, state, now),
	      bytes = new_bytes(ctx, &settings->probes[kind], site % RBP_BUFFER_SITES, thread->target);
	__u64 weight = bytes ? choose_buffer(window, state, bytes * scale / RBP_ALLOC_UNIT, now) : 0;

	__sync_fetch_and_add(&state->totals.scaled_hits, scale);
	if (weight && !send_buffer(thread, window, bytes, weight, now))
		__sync_fetch_and_add(&state->totals.lost_bytes, weight);
	report_burst(thread, window, &state->rate, now);
	count_time_since(now);
	return 0;
}
