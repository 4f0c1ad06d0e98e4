/* The clocks, the chance and the machine that rbperf sees. */
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "capture/abilities.h"
#include "capture/schedule.h"
#include "offline/host/internal.h"

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / RBP_SECOND), (long)(ns % RBP_SECOND) };
}

/* CLOCK_BOOTTIME stays real, since it is compared with times in /proc. */
WRAP(int, clock_gettime, clockid_t clock, struct timespec *time)
{
	if (clock == CLOCK_MONOTONIC)
		*time = timespec_of(kernel.now_ns + host.namespace_ns);
	else if (clock == CLOCK_REALTIME)
		*time = timespec_of(kernel.now_ns + host.wall_offset_ns);
	else if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
		*time = timespec_of(host.own_cpu_ns);
	else
		return __real_clock_gettime(clock, time);
	return 0;
}

WRAP(int, clock_getres, clockid_t clock, struct timespec *step)
{
	*step = timespec_of(clock == CLOCK_MONOTONIC_COARSE ? KERNEL_JIFFY_NS : 1);
	return 0;
}

WRAP(double, erand48, unsigned short seed[3])
{
	return host.chance < 0 ? __real_erand48(seed) : host.chance;
}

/* Without chance, the clocks have the very period that was asked for. */
WRAP(uint64_t, rbp_schedule_period, struct rbp_schedule *schedule, uint64_t last_period_ns)
{
	return host.chance < 0 ? __real_rbp_schedule_period(schedule, last_period_ns) : schedule->tick_ns;
}

WRAP(int, get_nprocs, void)
{
	return KERNEL_CPUS - __builtin_popcount(host.offline_cpus);
}

WRAP(long, sysconf, int name)
{
	return name == _SC_NPROCESSORS_ONLN ? __wrap_get_nprocs() : __real_sysconf(name);
}

WRAP(bool, rbp_kernel_can, enum rbp_kernel_ability ability)
{
	const bool lacks[RBP_KERNEL_ABILITIES] = { [RBP_KERNEL_UPROBE_LINKS] = host.lacks_uprobe_links,
						   [RBP_KERNEL_SOCKET_TRACEPOINTS] = host.lacks_socket_tracepoints,
						   [RBP_KERNEL_SOCKET_FENTRY] = host.lacks_fentry };

	return !lacks[ability];
}

WRAP(int, getpriority, int which, id_t who)
{
	(void)which, (void)who;
	return host.nice;
}

WRAP(int, setpriority, int which, id_t who, int nice)
{
	(void)which, (void)who;
	host.nice = nice;
	return 0;
}

/* rbperf uses this for nothing but the memory of processes. */
WRAP(ssize_t, pread, int fd, void *to, size_t size, off_t address)
{
	static bool within;

	if (host.on_read && !within) {
		within = true;
		host.on_read(address, size);
		within = false;
	}
	return __real_pread(fd, to, size, address);
}
