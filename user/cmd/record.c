#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "base/signals.h"
#include "base/units.h"
#include "capture/host.h"
#include "cmd/record_options.h"
#include "engine/engine.h"
#include "engine/features.h"
#include "output/saving.h"
#include "output/stderr_queue.h"
#include "output/user_file.h"
#include "proc/launch.h"
#include "ruby/attach/locate.h"

#define STATUS_INTERVAL_NS (250 * RBP_MS)

struct recording {
	struct rbp_record_options options;
	struct rbp_binaries binaries;
	struct rbp_output output;
	struct rbp_saving saving;
	struct rbp_launch launch;
	struct rbp_engine *engine;
	int signals;
	bool told_to_leave; /* by a signal that the command did not get too */
};

static void close_recording(struct recording *recording)
{
	rbp_engine_free(&recording->engine);
	rbp_binaries_free(&recording->binaries);
	rbp_saving_close(&recording->saving);
	rbp_output_close(&recording->output);
	rbp_record_options_free(&recording->options);
	rbp_close(&recording->signals);
	rbp_stderr_queue_stop(UINT64_MAX);
}

static int open_output(struct recording *recording, struct rbp_error *err)
{
	struct rbp_output *output = &recording->output;
	const struct rbp_output_format *format = recording->options.format;
	int ret = rbp_user_file_open(output, recording->options.output, format->name, err);

	return ret ? ret : rbp_output_format_check(format, output->stream, err);
}

/* Where standard output takes the profile and is not for a person to read, the command gets standard error instead. */
static int fork_command(struct recording *recording, struct rbp_error *err)
{
	bool divert = rbp_output_descriptor(recording->options.output) == STDOUT_FILENO && !isatty(STDOUT_FILENO);
	RBP_CLEANUP(rbp_close) int own = divert ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

	if (divert && (own < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0))
		return rbp_fail(err, -errno, "pass -o FILE",
				"cannot keep the command's output apart from the profile: %m");
	int ret = rbp_launch_prepare(&recording->launch, recording->options.command, err);

	if (divert)
		dup2(own, STDOUT_FILENO);
	return ret;
}

/* A command to run is forked first, so that it keeps the privileges that its user has. */
static int confine(struct recording *recording, struct rbp_error *err)
{
	int ret = recording->options.command ? fork_command(recording, err) : 0;

	rbp_privileges_keep(RBP_FOR_PROFILING);
	return ret;
}

/* Everything that can be found wrong without loading anything. */
static int check(struct recording *recording, struct rbp_error *err)
{
	struct rbp_record_options *options = &recording->options;
	int ret = rbp_overrides_load(&options->overrides, err);

	recording->binaries.given = rbp_overrides_layout(&options->overrides);
	if (ret || (ret = rbp_host_check(options->overrides.patched_kernel, err)) ||
	    (ret = open_output(recording, err)))
		return ret;
	ret = rbp_features_check(&options->engine, NULL, err);
	for (size_t i = 0; i < options->pids.count && !ret; i++) {
		RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;

		ret = rbp_ruby_locate(options->pids.items[i], options->engine.children, &recording->binaries, &ruby,
				      err);
		if (!ret)
			ret = rbp_features_check(&options->engine, ruby, err);
	}
	return ret;
}

static int start(struct recording *recording, struct rbp_error *err)
{
	struct rbp_record_options *options = &recording->options;
	int ret;

	options->engine.launching = options->command;
	if (options->command)
		RBP_VEC_PUSH(&options->pids, recording->launch.pid);
	options->engine.checkpoints = true;
	recording->saving = rbp_saving_new(recording->output.directory < 0 ? RBP_DEFAULT_PROFILE : options->output);
	if ((recording->signals = rbp_signals_catch(SIGCHLD, err)) < 0)
		return recording->signals;
	if ((ret = rbp_engine_new(&options->engine, &recording->binaries, &recording->engine, err)) ||
	    (ret = rbp_stderr_queue_start(err)) ||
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

	if (!rbp_stderr_queue_is_behind())
		rbp_status(line);
}

static void save(struct recording *recording)
{
	uint64_t before_ns = rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	rbp_saving_add(&recording->saving, rbp_engine_checkpoint(recording->engine));
	rbp_debug("Made a checkpoint in %.3f ms of CPU time",
		  (double)(rbp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) / RBP_MS);
}

static void record(struct recording *recording)
{
	const struct rbp_record_options *options = &recording->options;
	struct pollfd sources[] = { { .fd = rbp_engine_fd(recording->engine), .events = POLLIN },
				    { .fd = recording->signals, .events = POLLIN } };
	uint64_t now = rbp_now_ns(), deadline = options->duration_ns ? now + options->duration_ns : UINT64_MAX;
	/* A command's own output would run into the status line. */
	uint64_t next_status = options->command || !isatty(STDERR_FILENO) ? UINT64_MAX : now;
	uint64_t started = now, next_checkpoint = now + rbp_saving_next_ns(0);

	for (;;) {
		uint64_t wait_ns = rbp_engine_step(recording->engine);

		now = rbp_now_ns();
		if (now >= deadline || (!options->command && rbp_engine_is_over(recording->engine)))
			break;
		if (now >= next_status) {
			show_status(recording);
			next_status = now + STATUS_INTERVAL_NS;
		}
		if (now >= next_checkpoint) {
			save(recording);
			next_checkpoint = started + rbp_saving_next_ns(now - started);
		}
		wait_ns = RBP_MIN(wait_ns, RBP_MIN(deadline, next_checkpoint) - now);
		struct timespec timeout = { (time_t)(wait_ns / RBP_SECOND), (long)(wait_ns % RBP_SECOND) };
		if (ppoll(sources, ARRAY_SIZE(sources), &timeout, NULL) > 0 && sources[1].revents &&
		    take_signal(recording))
			break;
	}
	rbp_status(NULL);
}

/* The output has failed. Returns the file that has the whole profile instead, or NULL, and makes that the fix. */
static char *rescue(struct recording *recording, const struct rbp_profile *profile, struct rbp_error *err)
{
	rbp_output_close(&recording->output); /* which gives back its room */
	char *path = rbp_saving_rescue(profile);

	if (path)
		snprintf(err->fix, sizeof(err->fix), "the whole profile is in %s instead: move it somewhere safe",
			 path);
	else if (recording->saving.path)
		snprintf(err->fix, sizeof(err->fix),
			 "keep what was saved on the way, with `rbperf report %s -o FILE` and a FILE on another disk",
			 recording->saving.path);
	return path;
}

static int finish(struct recording *recording, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_engine_finish(recording->engine);

	rbp_engine_free(&recording->engine); /* its threads have capabilities of their own */
	rbp_privileges_keep(RBP_FOR_FILES);
	const struct rbp_record_options *options = &recording->options;
	int ret = rbp_output_recording(options->format, profile, &recording->output, err);
	RBP_CLEANUP(rbp_free) char *rescued = ret ? rescue(recording, profile, err) : NULL;

	if (!ret || rescued)
		rbp_saving_remove(&recording->saving);
	/* Only now may a blocked terminal hold things up. */
	rbp_stderr_queue_stop(UINT64_MAX);
	if (rescued)
		rbp_output_summarize(rbp_output_format("pprof", err), profile, rescued);
	else
		rbp_output_summarize(options->format, profile,
				     ret || strcmp(options->output, "-") == 0 ? NULL : options->output);
	return ret;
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

	if (status != RBP_GO_ON)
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

const struct rbp_command rbp_record_command = {
	.name = "record",
	.purpose = "profile running processes, or a command",
	.usage = &rbp_record_usage,
	.privileges = 0, /* it gives them up once it has forked any command to run */
	.run = run,
};
