#include "capture/room.h"

#include <bpf/bpf.h>

#include "rbperf.skel.h"

uint32_t rbp_capture_family_size(const struct rbp_capture *capture, uint32_t family)
{
	return rbp_capture_bpf(capture)->bss->shares.processes_of[rbp_share_place(family)];
}

void rbp_capture_give_back(struct rbp_capture *capture, const struct rbp_thread *thread)
{
	rbp_shares_count(&rbp_capture_bpf(capture)->bss->shares, thread->target, thread->tid, thread->family, -1);
}

struct rbp_left_out rbp_capture_left_out(const struct rbp_capture *capture, uint64_t target)
{
	const struct rbperf_bpf *bpf = rbp_capture_bpf(capture);
	struct rbp_left_out found = { 0 };

	if (bpf->bss->some_left_out)
		bpf_map_lookup_elem(bpf_map__fd(bpf->maps.left_out), &(uint32_t){ rbp_target_pid(target) }, &found);
	return found.target == target ? found : (struct rbp_left_out){ 0 };
}

void rbp_capture_forget_left_out(struct rbp_capture *capture, uint64_t target)
{
	if (rbp_capture_left_out(capture, target).target)
		bpf_map_delete_elem(bpf_map__fd(rbp_capture_bpf(capture)->maps.left_out),
				    &(uint32_t){ rbp_target_pid(target) });
}
