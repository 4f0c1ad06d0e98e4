#include <poll.h>
#include <stdlib.h>

#include "offline/host/internal.h"

struct host host;

static RBP_VEC(struct rbp_profile *) profiles;
static uint64_t step_ns; /* when the engine is next due */
static char messages[1 << 16];

/* Searching a Ruby's code is slow, so what came of it is kept. What its processes have shown is not. */
static struct rbp_binaries keep_binaries(void)
{
	if (host.binaries.given)
		rbp_binaries_free(&host.binaries);
	rbp_pool_clear(&host.binaries.foreign);
	RBP_VEC_EACH(binary, &host.binaries.list) {
		(*binary)->symbol_table = 0;
		(*binary)->has_warned = false;
	}
	return (struct rbp_binaries){ .list = host.binaries.list };
}

void host_reset(void)
{
	host.on_read = NULL;
	rbp_engine_free(&host.engine);
	RBP_VEC_EACH(profile, &profiles)
		rbp_profile_free(profile);
	RBP_VEC_FREE(&profiles);
	puppets_end();

	kernel_reset();
	kernel.detached = true;
	kernel.read_user = puppets_read_user;
	host = (struct host){ .options = rbp_engine_default_options(),
			      .binaries = keep_binaries(),
			      .wall_offset_ns = HOST_EPOCH_NS - KERNEL_BOOT_NS,
			      .chance = 0.5 };
	host.options.frequency_hz = RBP_SECOND / HOST_TICK_NS;
	step_ns = NEVER;
	messages[0] = 0;
	rbp_log_set_level(getenv("RBPERF_TEST_VERBOSE") ? RBP_LOG_VERBOSE : RBP_LOG_NORMAL);
}

int host_teardown(void **state)
{
	(void)state;
	host_reset();
	return 0;
}

void host_start(const int *pids, size_t count)
{
	struct rbp_error err;

	EXPECT_OK(rbp_engine_new(&host.options, &host.binaries, &host.engine, &err), err);
	EXPECT_OK(rbp_engine_start(host.engine, pids, count, &err), err);
	step_ns = kernel.now_ns;
	host_pass(0);
}

void host_record(const struct puppet *puppet)
{
	host_start(&puppet->pid, 1);
}

struct puppet *host_record_code(const char *code)
{
	struct puppet *puppet = puppet_start(code);

	host_record(puppet);
	return puppet;
}

static const struct rbp_profile *keep(struct rbp_profile *profile)
{
	RBP_VEC_PUSH(&profiles, profile);
	return profile;
}

const struct rbp_profile *host_cut(void)
{
	return keep(rbp_engine_cut(host.engine));
}

const struct rbp_profile *host_finish(void)
{
	step_ns = NEVER;
	return keep(rbp_engine_finish(host.engine));
}

/* Goes on to the next tick or deadline, or to the limit if that comes first. */
static void advance_once(uint64_t limit_ns)
{
	uint64_t tick_ns = events_next_tick(), deadline_ns = threads_next_deadline();

	kernel_advance(rbp_excess(RBP_MIN(limit_ns, RBP_MIN(tick_ns, deadline_ns)), kernel.now_ns));
	events_tick();
	threads_run();
}

void host_advance_to(uint64_t end_ns)
{
	do
		advance_once(end_ns);
	while (kernel.now_ns < end_ns);
}

static bool is_stepping(void)
{
	return host.engine && step_ns != NEVER && !host.stalled;
}

static bool is_due(void)
{
	return step_ns <= kernel.now_ns || poll(&(struct pollfd){ rbp_engine_fd(host.engine), POLLIN, 0 }, 1, 0) > 0;
}

static void run_rbperf(void)
{
	for (threads_run(); is_stepping() && is_due(); threads_run()) {
		uint64_t wait_ns = rbp_engine_step(host.engine);

		step_ns = kernel.now_ns + wait_ns;
	}
}

void host_pass(uint64_t ns)
{
	uint64_t end_ns = kernel.now_ns + ns;

	for (run_rbperf(); kernel.now_ns < end_ns; run_rbperf())
		advance_once(is_stepping() ? RBP_MIN(end_ns, step_ns) : end_ns);
}

void host_wake(struct kernel_task *task)
{
	if (task->state != KERNEL_RUNNABLE)
		kernel_wake(task, NULL);
	if (task->cpu < 0)
		kernel_run(task);
}

void host_run(struct kernel_task *task, uint64_t ns)
{
	host_wake(task);
	host_pass(ns);
	kernel_leave(task, KERNEL_ASLEEP);
}

static void log_message(const char *prefix, const char *format, va_list arguments, const char *fix)
{
	size_t start = strlen(messages);
	char text[2048];

	vsnprintf(text, sizeof(text), format, arguments);
	snprintf(messages + start, sizeof(messages) - start, "%s%s%s%s\n", prefix, text, fix && *fix ? "\n  fix: " : "",
		 fix ?: "");
	if (rbp_log_enabled(RBP_LOG_VERBOSE))
		fputs(messages + start, stderr);
}

WRAP(void, rbp_warn, const char *fix, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_message("rbperf: warning: ", format, arguments, fix);
	va_end(arguments);
}

WRAP(void, rbp_info, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_message("", format, arguments, NULL);
	va_end(arguments);
}

const char *host_log(void)
{
	return messages;
}

size_t host_logged(const char *text)
{
	size_t count = 0;

	for (const char *at = messages; (at = strstr(at, text)); at++)
		count++;
	return count;
}
