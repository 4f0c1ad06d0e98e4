/*
 * Runs a program of baselines.bpf.c on every CPU's clock, set up as rbperf's is, until standard input ends.
 * Usage: ticker HZ [PID]     With a PID (of Ruby 3.0 or later), walks its main thread; without, the tick is empty.
 *        ticker HZ 0         Also puts empty programs on the scheduler's tracepoints that rbperf uses.
 */
#include <err.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "baselines.skel.h"
#include "capture/clocks.h"
#include "ruby/attach/locate.h"
#include "ruby/vm/ruby.h"
#include "trace.h"

#define DRAIN_INTERVAL_MS 50

struct totals {
	unsigned long walks, frames;
};

static void aim_at(struct baselines_bpf *bpf, int pid)
{
	RBP_CLEANUP(rbp_binaries_free) struct rbp_binaries binaries = { 0 };
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;
	struct rbp_error error;
	struct stat namespace;

	if (rbp_ruby_locate(pid, false, &binaries, &ruby, &error))
		errx(1, "%s", error.cause);
	if (ruby->layout.current_thread != RBP_EC_IN_TLS)
		errx(1, "the frame-by-frame walker needs Ruby 3.0 or later");
	if (stat("/proc/self/ns/pid", &namespace))
		err(1, "cannot identify the PID namespace");
	bpf->rodata->namespace_device = namespace.st_dev;
	bpf->rodata->namespace_inode = namespace.st_ino;
	bpf->rodata->target_thread = pid;
	bpf->rodata->ec_slot = ruby->vm.current;
	bpf->rodata->cfp_offset = ruby->vm.layout.ec_cfp;
	bpf->rodata->cfp_size = ruby->vm.layout.cfp_size;
}

static int count_trace(void *context, void *data, size_t size)
{
	struct totals *totals = context;

	(void)size;
	totals->walks++;
	totals->frames += ((const struct trace *)data)->count;
	return 0;
}

int main(int argc, char **argv)
{
	int hz = argc > 1 ? atoi(argv[1]) : 0, pid = argc > 2 ? atoi(argv[2]) : 0;
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct totals totals = { 0 };

	if (hz <= 0)
		errx(2, "usage: ticker HZ [PID]");
	struct baselines_bpf *bpf = baselines_bpf__open();
	if (!bpf)
		err(1, "cannot open the BPF programs");
	if (pid)
		aim_at(bpf, pid);
	bpf_program__set_autoload(bpf->progs.frame_by_frame, pid);
	if (baselines_bpf__load(bpf))
		err(1, "cannot load the BPF programs");
	if (argc > 2 && !pid &&
	    !(bpf_program__attach(bpf->progs.empty_switch) && bpf_program__attach(bpf->progs.empty_waking)))
		err(1, "cannot attach to the scheduler");
	struct ring_buffer *ring = ring_buffer__new(bpf_map__fd(bpf->maps.traces), count_trace, &totals, NULL);
	if (!ring)
		err(1, "cannot map the ring buffer");
	RBP_CLEANUP(rbp_clocks_free) struct rbp_clocks *clocks = NULL;
	int tick = bpf_program__fd(pid ? bpf->progs.frame_by_frame : bpf->progs.empty_tick);
	struct rbp_error error;

	if (rbp_clocks_new(libbpf_num_possible_cpus(), tick, -1, RBP_SECOND / hz, &clocks, &error))
		errx(1, "%s", error.cause);

	fprintf(stderr, "ready %d\n", getpid());
	for (bool ended = false; !ended; ring_buffer__consume(ring))
		ended = poll(&input, 1, pid ? DRAIN_INTERVAL_MS : -1);
	printf("{\"walks\": %lu, \"frames\": %lu}\n", totals.walks, totals.frames);
	ring_buffer__free(ring);
	baselines_bpf__destroy(bpf);
	return 0;
}
