/*
 * Runs the real user/capture and user/engine on the simulated kernel, without privileges. libbpf, perf events, clocks,
 * chance and the scheduling of rbperf's threads are replaced at link time; /proc and the puppets' memory are real. A
 * recording of the whole host finds no process but the puppets.
 *
 *	host_reset();
 *	struct puppet *ruby = puppet_start("def work = sleep; thread('worker') { work }");
 *	host_record(ruby);
 *	host_run(puppet_thread(ruby, "worker"), 50 * RBP_MS);
 *	host_pass(100 * RBP_MS);
 *	const struct rbp_profile *profile = host_finish();
 *	EXPECT_SUM(profile, 50 * RBP_MS, "cpu", .under = "Object#work");
 *
 * Tests may also call kernel_*() for any event, and rbp_engine_*() on host.engine. kernel_advance() passes time
 * in which no clock ticks and rbperf does not run.
 */
#pragma once
#include "engine/engine.h"
#include "offline/host/puppet.h"
#include "offline/host/query.h"
#include "offline/kernel/kernel.h"
#include "unit/support.h"

#define HOST_EPOCH_NS (1700000000 * RBP_SECOND) /* CLOCK_REALTIME at KERNEL_BOOT_NS */
#define HOST_TICK_NS (10 * RBP_MS)
#define HOST_POLL_NS (100 * RBP_MS)

/* Begins a function that replaces another throughout the program, and declares that one as __real_NAME. */
#define WRAP(type, name, ...) \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

/* Tests may change any of these at any time. */
extern struct host {
	/* For host_start(). The defaults, but for 100 Hz. */
	struct rbp_engine_options options;
	struct rbp_binaries binaries; /* its files outlast a reset: free it before giving it a layout */
	struct rbp_engine *engine; /* set by host_start() */

	bool lacks_uprobe_links; /* so that a uprobe is a perf event */
	bool lacks_socket_tracepoints, lacks_fentry;
	uint64_t namespace_ns; /* how far rbperf's CLOCK_MONOTONIC is ahead of the kernel's; set it before the start */
	int64_t wall_offset_ns; /* CLOCK_REALTIME less the kernel's clock */
	uint64_t own_cpu_ns; /* rbperf's CPU clock, and that of each of its threads */
	uint64_t record_cost_ns; /* each record that rbperf reads takes so much of that clock, and as much time */
	double chance; /* what erand48() gives. At first 0.5, so polls are HOST_POLL_NS apart; negative: real draws */
	int nice; /* its scheduling priority */
	bool stalled; /* rbperf's main thread gets no CPU: host_pass() does not step the engine */
	bool no_ticks; /* host_pass() leaves them to kernel_tick() */
	uint32_t offline_cpus; /* a bit for each */
	int load_error, clock_error, uprobe_error, watchpoint_error,
		hook_error; /* an errno with which these fail, or 0 */

	/*
	 * Called before rbperf's main thread reads a process's memory, to stage a race. It is not called from within.
	 */
	void (*on_read)(uint64_t address, size_t size);
} host;

/* Call it first. Frees the last test's engine and profiles, ends its puppets, and resets the kernel and `host`. */
void host_reset(void);
/* A group's tear-down, which does the same. */
int host_teardown(void **state);
/* For a group's table: a test that begins with a reset. */
#define HOST_TEST(name) cmocka_unit_test_setup(name, host_teardown)

/* Makes and starts the engine, or fails the test. The CPUs' clocks tick at whole periods from now. */
void host_start(const int *pids, size_t count);
void host_record(const struct puppet *puppet);
/* puppet_start(), and then that. */
struct puppet *host_record_code(const char *code);
/* As rbp_engine_cut() and rbp_engine_finish(). The profiles last until the next reset. */
const struct rbp_profile *host_cut(void);
const struct rbp_profile *host_finish(void);

/*
 * Lets time pass. Each CPU's clock ticks on the task that runs there; the engine is stepped whenever it is due or a
 * record wakes it; and rbperf's other threads run. All that is due at the very end happens too. With 0, only that.
 */
void host_pass(uint64_t ns);
/* The task is woken if it sleeps, and gets a CPU if it has none. */
void host_wake(struct kernel_task *task);
/* host_wake(), host_pass(), and the task falls asleep. */
void host_run(struct kernel_task *task, uint64_t ns);
/* The time between two ticks of CPU 0's clock. */
uint64_t host_tick_period(void);

/* A uprobe at one place, or a watchpoint. */
struct host_probe {
	const char *program;
	int pid; /* a watchpoint's thread */
	uint64_t offset, semaphore; /* in the file */
	uint64_t address; /* in the process's memory: of the code, or of the word that is watched */
	uint64_t since_ns;
};

/* The program's probes that are attached to the process, or with 0 to any, in the order of attaching. */
size_t host_probe_count(const char *program, int pid);
/* NULL past the last. Valid until rbperf next runs. */
const struct host_probe *host_probe(const char *program, int pid, size_t index);
/*
 * The task hits the program's probe of that index in its process (a watchpoint: in its thread). It has these registers,
 * or with NULL its saved ones; at a uprobe their `ip` is set. Returns false, and does nothing, if there is no such
 * probe.
 */
bool host_hit(const char *program, size_t index, struct kernel_task *task, const struct rbp_user_registers *registers);

/* What rbperf has written to stderr since the reset. RBPERF_TEST_VERBOSE=1 also shows it, with the debug messages. */
const char *host_log(void);
/* How many times that has the text. */
size_t host_logged(const char *text);
