/* Two processes on one CPU pass a byte through pipes. Prints the time of a switch in the best of many batches. */
#include <err.h>
#include <math.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

#define BATCHES 100
#define ROUND_TRIPS 1000

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "cannot pin to a CPU");
}

static double time_switch(int to, int from)
{
	uint64_t start = rbp_now_ns();
	char byte = 0;

	for (int i = 0; i < ROUND_TRIPS; i++) {
		if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
			errx(1, "the other process is gone");
	}
	return (double)(rbp_now_ns() - start) / (2 * ROUND_TRIPS);
}

int main(void)
{
	int there[2], back[2];
	double best = INFINITY;

	stay_on_this_cpu();
	if (pipe(there) || pipe(back))
		err(1, "pipe");
	pid_t child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		close(there[1]);
		for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
			;
		return 0;
	}
	close(back[1]);
	for (int batch = 0; batch < BATCHES; batch++)
		best = fmin(best, time_switch(there[1], back[0]));
	close(there[1]);
	waitpid(child, NULL, 0);
	printf("{\"ns\": %.1f}\n", best);
	return 0;
}
