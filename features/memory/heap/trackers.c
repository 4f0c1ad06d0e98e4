#include "features/memory/heap/trackers.h"

#include <bpf/bpf.h>
#include <string.h>

#include "rbperf.skel.h"

#define READ_ATTEMPTS 32

static int map_of(const struct rbp_capture *capture)
{
	return bpf_map__fd(rbp_capture_bpf(capture)->maps.trackers);
}

void rbp_trackers_prepare(struct rbperf_bpf *bpf, bool on)
{
	bpf->rodata->heap = on;
	bpf_map__set_autocreate(bpf->maps.trackers, on);
	bpf_program__set_autoload(bpf->progs.on_sweep_start, on);
}

int rbp_trackers_add(struct rbp_capture *capture, uint64_t target, const struct rbp_tracker *tracker)
{
	return bpf_map_update_elem(map_of(capture), &target, tracker, BPF_NOEXIST);
}

void rbp_trackers_remove(struct rbp_capture *capture, uint64_t target)
{
	bpf_map_delete_elem(map_of(capture), &target);
}

bool rbp_trackers_read(const struct rbp_capture *capture, uint64_t target, struct rbp_tracker copies[2])
{
	for (int i = 0; i < READ_ATTEMPTS && !bpf_map_lookup_elem(map_of(capture), &target, &copies[i % 2]); i++)
		if (i && memcmp((const char *)&copies[0], (const char *)&copies[1], sizeof(*copies)) == 0)
			return true;
	return false;
}
