/*
 * Keeps an empty program on those of the named tracepoints that the kernel has, until standard input ends.
 * Usage: empty_hooks TRACEPOINT...
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "baselines.skel.h"

int main(int argc, char **argv)
{
	struct baselines_bpf *bpf = baselines_bpf__open();

	if (!bpf || bpf_program__set_autoload(bpf->progs.frame_by_frame, false) || baselines_bpf__load(bpf))
		err(1, "cannot load the BPF programs");
	for (int i = 1; i < argc; i++)
		if (!bpf_program__attach_raw_tracepoint(bpf->progs.empty_hook, argv[i]) && errno != ENOENT)
			err(1, "cannot attach to %s", argv[i]);
	fprintf(stderr, "ready %d\n", getpid());
	while (getchar() != EOF)
		;
	baselines_bpf__destroy(bpf);
	return 0;
}
