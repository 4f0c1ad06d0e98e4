/* Has the kernel time every BPF program until standard input ends. The times are in each program's fdinfo. */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	if (bpf_enable_stats(BPF_STATS_RUN_TIME) < 0)
		err(1, "cannot turn on BPF statistics");
	fprintf(stderr, "ready %d\n", getpid());
	while (getchar() != EOF)
		;
	return 0;
}
