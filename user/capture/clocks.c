#include "capture/clocks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/schedule.h"

#define CPU_CHECK_NS RBP_SECOND

struct clock {
	int fd;
	uint64_t period_ns;
	uint64_t counted_ns; /* at the last look; a live clock counts also while its CPU is idle */
};

struct rbp_clocks {
	int cpus, program_fd, periods_fd;
	int turn; /* the CPU whose clock was last restarted */
	struct rbp_schedule schedule;
	uint64_t cpus_checked_ns;
	struct clock *of_cpu;
};

/* Draws the CPU's next period, and tells the program what its ticks weigh. */
static uint64_t next_period(struct rbp_clocks *clocks, int cpu)
{
	struct clock *clock = &clocks->of_cpu[cpu];

	clock->period_ns = rbp_schedule_period(&clocks->schedule, clock->period_ns);
	bpf_map_update_elem(clocks->periods_fd, &cpu, &clock->period_ns, BPF_ANY);
	return clock->period_ns;
}

/* An offline CPU gives -ENODEV. */
static int start(struct rbp_clocks *clocks, int cpu)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = next_period(clocks, cpu),
					      .exclude_idle = true };
	RBP_CLEANUP(rbp_close)
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, clocks->program_fd))
		return -errno;
	clocks->of_cpu[cpu].fd = rbp_take_fd(&fd);
	clocks->of_cpu[cpu].counted_ns = 0;
	return 0;
}

int rbp_clocks_new(int cpus, int program_fd, int periods_fd, uint64_t tick_ns, struct rbp_clocks **out,
		   struct rbp_error *err)
{
	RBP_CLEANUP(rbp_clocks_free) struct rbp_clocks *clocks = rbp_alloc(1, sizeof(*clocks));

	*clocks = (struct rbp_clocks){ .cpus = cpus,
				       .program_fd = program_fd,
				       .periods_fd = periods_fd,
				       .schedule = rbp_schedule_new(rbp_now_ns(), tick_ns),
				       .cpus_checked_ns = rbp_now_ns(),
				       .of_cpu = rbp_alloc(cpus, sizeof(struct clock)) };
	for (int cpu = 0; cpu < cpus; cpu++)
		clocks->of_cpu[cpu].fd = -1;
	for (int cpu = 0; cpu < cpus; cpu++) {
		int ret = start(clocks, cpu);

		if (ret && ret != -ENODEV)
			return rbp_fail(err, ret,
					"rerun with sudo; in a container, add CAP_SYS_ADMIN or lower "
					"kernel.perf_event_paranoid to 2",
					"cannot start the sampling clock of CPU %d: %s", cpu, strerror(-ret));
	}
	*out = RBP_TAKE(clocks);
	return 0;
}

void rbp_clocks_free(struct rbp_clocks **clocks)
{
	if (!*clocks)
		return;
	for (int cpu = 0; cpu < (*clocks)->cpus; cpu++)
		rbp_close(&(*clocks)->of_cpu[cpu].fd);
	free((*clocks)->of_cpu);
	rbp_free(clocks);
}

static bool restart(struct rbp_clocks *clocks, int cpu)
{
	return clocks->of_cpu[cpu].fd >= 0 &&
	       !ioctl(clocks->of_cpu[cpu].fd, PERF_EVENT_IOC_PERIOD, &(uint64_t){ next_period(clocks, cpu) });
}

void rbp_clocks_set_period(struct rbp_clocks *clocks, uint64_t tick_ns)
{
	if (tick_ns == clocks->schedule.tick_ns)
		return;
	clocks->schedule.tick_ns = tick_ns;
	clocks->schedule.restart_ns = 0;
	for (int cpu = 0; cpu < clocks->cpus; cpu++) {
		clocks->of_cpu[cpu].period_ns = 0;
		restart(clocks, cpu);
	}
}

uint64_t rbp_clocks_vary(struct rbp_clocks *clocks, uint64_t mean_ns)
{
	int due = rbp_schedule_restarts(&clocks->schedule, rbp_now_ns());

	for (int tried = 0; due && tried < clocks->cpus; tried++) {
		clocks->turn = (clocks->turn + 1) % clocks->cpus;
		due -= restart(clocks, clocks->turn);
	}
	return rbp_schedule_vary(&clocks->schedule, mean_ns);
}

static bool still_runs(struct clock *clock)
{
	uint64_t before_ns = clock->counted_ns;

	return clock->fd >= 0 && read(clock->fd, &clock->counted_ns, sizeof(clock->counted_ns)) > 0 &&
	       clock->counted_ns != before_ns;
}

void rbp_clocks_follow_cpus(struct rbp_clocks *clocks)
{
	if (rbp_now_ns() - clocks->cpus_checked_ns < CPU_CHECK_NS)
		return;
	long missing = sysconf(_SC_NPROCESSORS_ONLN);

	clocks->cpus_checked_ns = rbp_now_ns();
	for (int cpu = 0; cpu < clocks->cpus; cpu++)
		if (still_runs(&clocks->of_cpu[cpu]))
			missing--;
		else
			rbp_close(&clocks->of_cpu[cpu].fd);
	/* A virtual machine may have hundreds of CPUs that were never plugged in. */
	for (int cpu = 0; cpu < clocks->cpus && missing > 0; cpu++)
		if (clocks->of_cpu[cpu].fd < 0 && !start(clocks, cpu))
			missing--;
}
