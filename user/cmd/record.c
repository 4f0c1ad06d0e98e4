#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/privileges.h"
#include "base/units.h"
#include "capture/host.h"
#include "cmd/record_options.h"
#include "proc/launch.h"
#include "ruby/layout_file.h"
#include "ruby/refills.h"
#include "ruby/ruby.h"

#define STATUS_INTERVAL_NS (250 * RBP_MS)

struct recording {
	struct rbp_record_options options;
	struct rbp_layout layout;
	struct rbp_binaries binaries;
	struct rbp_output output;
	struct rbp_launch launch;
	struct rbp_engine *engine;
	int signals;
	bool told_to_leave; /* by a signal that the command did not get too */
};

static void close_recording(struct recording *recording)
{
	rbp_engine_free(&recording->engine);
	rbp_binaries_free(&recording->binaries);
	rbp_output_close(&recording->output);
	rbp_record_options_free(&recording->options);
	rbp_close(&recording->signals);
}

static int open_output(struct recording *recording, struct rbp_error *err)
{
	struct rbp_output *output = &recording->output;
	int ret = rbp_users_output_open(output, recording->options.output, err);

	return ret ? ret : rbp_output_format_check(recording->options.format, output->stream, err);
}

/* A command to run is forked first, so that it keeps the privileges that its user has. */
static int confine(struct recording *recording, struct rbp_error *err)
{
	char **command = recording->options.command;
	int ret = command ? rbp_launch_prepare(&recording->launch, command, err) : 0;

	rbp_privileges_keep(RBP_FOR_PROFILING);
	return ret;
}

/* Everything that can be found wrong without loading anything. */
static int check(struct recording *recording, struct rbp_error *err)
{
	const struct rbp_record_options *options = &recording->options;
	int ret = options->layout ? rbp_layout_load(options->layout, &recording->layout, err) : 0;

	recording->binaries.given = options->layout ? &recording->layout : NULL;
	if (ret || (ret = rbp_host_check_all(err)) || (ret = open_output(recording, err)))
		return ret;
	if (options->engine.alloc && !rbp_host_has_uprobes())
		return rbp_fail(err, -ENOTSUP, "boot a kernel built with CONFIG_UPROBE_EVENTS=y, and mount /sys",
				"--alloc and --heap need uprobes, and the kernel offers none");
	for (size_t i = 0; i < options->pids.count && !ret; i++) {
		RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;

		ret = rbp_ruby_locate(options->pids.items[i], options->engine.children, &recording->binaries, &ruby,
				      err);
		if (!ret && options->engine.alloc)
			ret = rbp_refills_check(ruby, err);
	}
	return ret;
}

/* From here on a signal ends the recording, not the process. A closed terminal must not end it either. */
static int catch_signals(struct recording *recording, struct rbp_error *err)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		struct sigaction action;

		/* nohup asks to outlive the terminal. */
		if (caught[i] != SIGHUP || sigaction(SIGHUP, NULL, &action) || action.sa_handler != SIG_IGN)
			sigaddset(&set, caught[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	recording->signals = signalfd(-1, &set, SFD_CLOEXEC);
	return recording->signals < 0
		       ? rbp_fail(err, -errno, "raise the limit on open files", "cannot catch signals: %m")
		       : 0;
}

static int start(struct recording *recording, struct rbp_error *err)
{
	struct rbp_record_options *options = &recording->options;
	int ret;

	options->engine.launching = options->command;
	if (options->command)
		RBP_VEC_PUSH(&options->pids, recording->launch.pid);
	if ((ret = catch_signals(recording, err)) ||
	    (ret = rbp_engine_new(&options->engine, &recording->binaries, &recording->engine, err)) ||
	    (ret = rbp_engine_start(recording->engine, options->pids.items, options->pids.count, err)))
		return ret;
	if (options->command && (ret = rbp_launch_release(&recording->launch, err)))
		return ret;

	RBP_CLEANUP(rbp_free)
	char *what = options->command		? rbp_format("%s", options->command[0])
		     : options->pids.count == 1 ? rbp_format("PID %d", options->pids.items[0])
						: rbp_format("%zu processes", options->pids.count);
	rbp_info("Recording %s at %u Hz%s%s. Ctrl-C stops.", what, options->engine.frequency_hz,
		 options->duration_ns ? " for " : "",
		 options->duration_ns ? rbp_duration_text(options->duration_ns).text : "");
	return 0;
}

/* Waits for a signal. Returns whether it ends the recording. */
static bool take_signal(struct recording *recording)
{
	struct signalfd_siginfo info;

	if (read(recording->signals, &info, sizeof(info)) != sizeof(info))
		return recording->told_to_leave = true;
	if (info.ssi_signo == SIGCHLD)
		return recording->options.command && rbp_launch_reap(&recording->launch);
	/* The terminal sends Ctrl-C to the command as well. */
	recording->told_to_leave = info.ssi_code != SI_KERNEL;
	return true;
}

static void show_status(const struct recording *recording)
{
	struct rbp_engine_status status = rbp_engine_status(recording->engine);
	RBP_CLEANUP(rbp_free)
	char *line = rbp_format("%.1f s, %u Ruby process%s, %s samples at %u Hz, %s lost, cost %.1f%% of one core",
				(double)status.elapsed_ns / RBP_SECOND, status.processes,
				status.processes == 1 ? "" : "es", rbp_count_text(status.ticks).text,
				status.frequency_hz, rbp_count_text(status.lost_records).text, status.cost_percent);

	rbp_status(line);
}

static void record(struct recording *recording)
{
	const struct rbp_record_options *options = &recording->options;
	struct pollfd sources[] = { { rbp_engine_fd(recording->engine), POLLIN, 0 },
				    { recording->signals, POLLIN, 0 } };
	uint64_t now = rbp_now_ns(), deadline = options->duration_ns ? now + options->duration_ns : UINT64_MAX;
	/* A command's own output would run into the status line. */
	uint64_t next_status = options->command || !isatty(STDERR_FILENO) ? UINT64_MAX : now;

	for (;;) {
		uint64_t wait_ns = rbp_engine_step(recording->engine);

		now = rbp_now_ns();
		if (now >= deadline || (!options->command && rbp_engine_is_over(recording->engine)))
			break;
		if (now >= next_status) {
			show_status(recording);
			next_status = now + STATUS_INTERVAL_NS;
		}
		wait_ns = RBP_MIN(wait_ns, deadline - now);
		struct timespec timeout = { (time_t)(wait_ns / RBP_SECOND), (long)(wait_ns % RBP_SECOND) };
		if (ppoll(sources, ARRAY_SIZE(sources), &timeout, NULL) > 0 && sources[1].revents &&
		    take_signal(recording))
			break;
	}
	rbp_status(NULL);
}

static int finish(struct recording *recording, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_engine_finish(recording->engine);

	rbp_engine_free(&recording->engine); /* its threads have capabilities of their own */
	rbp_privileges_keep(RBP_FOR_FILES);
	return rbp_output_recording(recording->options.format, profile, &recording->output, err);
}

/* The command is never signalled, so it is waited for, or left to run. */
static int wait_for_command(struct recording *recording)
{
	while (!rbp_launch_reap(&recording->launch) && !recording->told_to_leave)
		take_signal(recording);
	if (recording->launch.pid)
		rbp_info("%s is still running, as PID %d.", recording->launch.program, recording->launch.pid);
	return recording->launch.status;
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(close_recording) struct recording recording = { .output = RBP_OUTPUT_INIT, .signals = -1 };
	struct rbp_error err;
	int status = rbp_record_options_parse(command, argc, argv, &recording.options);

	if (status >= 0)
		return status;
	if (confine(&recording, &err) || check(&recording, &err) || start(&recording, &err)) {
		rbp_log_error(&err);
		return recording.launch.status ? recording.launch.status : RBP_EXIT_FAILURE;
	}
	record(&recording);
	status = finish(&recording, &err) ? rbp_failure(&err) : 0;

	int command_status = wait_for_command(&recording);
	return command_status ? command_status : status;
}

const struct rbp_command rbp_record_command = { "record", "profile running processes, or a command", rbp_record_help,
						run };
