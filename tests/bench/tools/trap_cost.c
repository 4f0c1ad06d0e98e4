/* Prints what one hit of a uprobe with an empty program costs, by probing a function of its own. */
#include <err.h>
#include <math.h>
#include <unistd.h>

#include "base/util.h"
#include "baselines.skel.h"

#define BATCHES 20
#define CALLS 2000

/* Its first instruction is not one that the kernel emulates, so a hit also takes a single step: the dearer case. */
__attribute__((noinline)) int probed(int value)
{
	asm volatile("" : "+r"(value));
	return value + 1;
}

int main(void)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .func_name = "probed");
	struct baselines_bpf *bpf = baselines_bpf__open();
	double best = INFINITY;

	if (!bpf || bpf_program__set_autoload(bpf->progs.frame_by_frame, false) || baselines_bpf__load(bpf))
		err(1, "cannot load the BPF programs");
	bpf->links.empty_probe =
		bpf_program__attach_uprobe_opts(bpf->progs.empty_probe, getpid(), "/proc/self/exe", 0, &options);
	if (!bpf->links.empty_probe)
		err(1, "cannot attach a uprobe");

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start = rbp_now_ns();

		for (int calls = 0; calls < CALLS;)
			calls = probed(calls);
		best = fmin(best, (double)(rbp_now_ns() - start) / CALLS);
	}
	printf("{\"ns\": %.0f}\n", best);
	baselines_bpf__destroy(bpf);
	return 0;
}
