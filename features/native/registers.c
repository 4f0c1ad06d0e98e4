#include "features/native/registers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "rbperf.skel.h"

bool rbp_capture_registers(struct rbp_capture *capture, uint64_t key, struct rbp_user_registers *registers)
{
	struct rbperf_bpf *bpf = rbp_capture_bpf(capture);
	struct bpf_test_run_opts run = { .sz = sizeof(run), .ctx_in = &key, .ctx_size_in = sizeof(key) };

	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.read_registers), &run) || !run.retval)
		return false;
	memcpy(registers, bpf->bss->asked_registers, sizeof(bpf->bss->asked_registers));
	return true;
}
