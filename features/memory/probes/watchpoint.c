#include "features/memory/probes/watchpoint.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"

#define LOOK_US 20000
#define MOST_LOOKS 5

static void watch(const struct rbp_watchpoint *watchpoint)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_BREAKPOINT,
					      .size = sizeof(attributes),
					      .bp_type = HW_BREAKPOINT_W,
					      .bp_addr = watchpoint->address,
					      .bp_len = HW_BREAKPOINT_LEN_8,
					      .sample_period = 1,
					      .disabled = true,
					      .exclude_kernel = true,
					      .exclude_hv = true };
	RBP_CLEANUP(rbp_close)
	int fd = (int)syscall(SYS_perf_event_open, &attributes, watchpoint->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	uint64_t hits = 0;

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, watchpoint->program) ||
	    ioctl(fd, PERF_EVENT_IOC_REFRESH, watchpoint->hits)) {
		rbp_debug("no watchpoint in thread %d: %m", watchpoint->tid);
		return;
	}
	for (int look = 0; look < MOST_LOOKS && hits < (uint64_t)watchpoint->hits; look++) {
		usleep(LOOK_US);
		if (read(fd, &hits, sizeof(hits)) != sizeof(hits))
			break;
	}
}

static void *work(void *argument)
{
	struct rbp_watchpoint *watchpoint = argument;

	watch(watchpoint);
	watchpoint->over = true;
	return NULL;
}

void rbp_watchpoint_start(struct rbp_watchpoint *watchpoint, int program, int tid, uint64_t address, int hits)
{
	*watchpoint = (struct rbp_watchpoint){ .program = program, .tid = tid, .hits = hits, .address = address };
	watchpoint->started = !pthread_create(&watchpoint->thread, NULL, work, watchpoint);
}

bool rbp_watchpoint_is_idle(struct rbp_watchpoint *watchpoint)
{
	if (watchpoint->over)
		rbp_watchpoint_wait(watchpoint);
	return !watchpoint->started;
}

void rbp_watchpoint_wait(struct rbp_watchpoint *watchpoint)
{
	if (watchpoint->started)
		pthread_join(watchpoint->thread, NULL);
	watchpoint->started = false;
}
