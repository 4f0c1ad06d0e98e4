#include "features/memory/probes/maps.h"

#include <bpf/bpf.h>

#include "abi/shares.h"
#include "rbperf.skel.h"

#define MAP(capture, name) bpf_map__fd(rbp_capture_bpf(capture)->maps.name)

void rbp_capture_alloc_prepare(struct rbperf_bpf *bpf, bool on)
{
	bpf->rodata->allocations = on;
	bpf_program__set_autoload(bpf->progs.on_refill, on);
	bpf_program__set_autoload(bpf->progs.on_object, on);
	bpf_program__set_autoload(bpf->progs.on_buffer, on);
	if (!on)
		return;
	bpf_map__set_max_entries(bpf->maps.allocators, RBP_WITH_RESERVE(RBP_MAX_PROCESSES));
	bpf_map__set_max_entries(bpf->maps.alloc_states, RBP_WITH_RESERVE(RBP_MAX_PROCESSES));
	bpf_map__set_max_entries(bpf->maps.buffer_settings, RBP_WITH_RESERVE(RBP_MAX_PROCESSES));
	bpf_map__set_max_entries(bpf->maps.buffer_states, RBP_WITH_RESERVE(RBP_MAX_PROCESSES));
	bpf_map__set_max_entries(bpf->maps.windows, RBP_WITH_RESERVE(RBP_MAX_PROCESSES) * RBP_ALLOC_PROBES);
}

bool rbp_capture_alloc_begin(const struct rbp_capture *capture, uint64_t target, const struct rbp_alloc_state *state)
{
	return !bpf_map_update_elem(MAP(capture, alloc_states), &target, state, BPF_ANY) &&
	       !bpf_map_update_elem(MAP(capture, buffer_states), &target, &(struct rbp_buffer_states){ 0 }, BPF_ANY);
}

void rbp_capture_alloc_set(const struct rbp_capture *capture, uint64_t target, const struct rbp_allocator *allocator)
{
	bpf_map_update_elem(MAP(capture, allocators), &target, allocator, BPF_ANY);
}

void rbp_capture_buffers_set(const struct rbp_capture *capture, uint64_t target,
			     const struct rbp_buffer_settings *settings)
{
	bpf_map_update_elem(MAP(capture, buffer_settings), &target, settings, BPF_ANY);
}

void rbp_capture_window_set(const struct rbp_capture *capture, struct rbp_window_key key,
			    const struct rbp_window *window)
{
	bpf_map_update_elem(MAP(capture, windows), &key, window, BPF_ANY);
}

void rbp_capture_alloc_totals(const struct rbp_capture *capture, uint64_t target, struct rbp_alloc_totals *totals)
{
	struct rbp_alloc_state state;

	if (!bpf_map_lookup_elem(MAP(capture, alloc_states), &target, &state))
		*totals = state.totals;
}

void rbp_capture_buffer_totals(const struct rbp_capture *capture, uint64_t target,
			       struct rbp_buffer_totals totals[RBP_BUFFER_PROBES])
{
	struct rbp_buffer_states states;

	if (bpf_map_lookup_elem(MAP(capture, buffer_states), &target, &states))
		return;
	for (int kind = 0; kind < RBP_BUFFER_PROBES; kind++)
		totals[kind] = states.of[kind].totals;
}

void rbp_capture_alloc_end(const struct rbp_capture *capture, uint64_t target)
{
	for (uint64_t kind = 0; kind < RBP_ALLOC_PROBES; kind++)
		bpf_map_delete_elem(MAP(capture, windows), &(struct rbp_window_key){ target, kind });
	bpf_map_delete_elem(MAP(capture, allocators), &target);
	bpf_map_delete_elem(MAP(capture, alloc_states), &target);
	bpf_map_delete_elem(MAP(capture, buffer_settings), &target);
	bpf_map_delete_elem(MAP(capture, buffer_states), &target);
}

int rbp_capture_run_program(const struct rbp_capture *capture)
{
	return bpf_program__fd(rbp_capture_bpf(capture)->progs.on_object);
}
