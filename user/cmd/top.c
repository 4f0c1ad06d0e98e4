#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/redact.h"
#include "capture/host.h"
#include "cmd/command.h"
#include "cmd/pid_flags.h"
#include "config/overrides.h"
#include "engine/engine.h"
#include "format/pprof.h"
#include "output/user_file.h"
#include "profile/copy.h"
#include "profile/requests.h"
#include "profile/window.h"
#include "ruby/attach/locate.h"
#include "settings/keys.h"
#include "store/period.h"
#include "ui/terminal.h"
#include "ui/top_screen.h"

#define MAX_KEYS_AT_ONCE 64

static const uint32_t windows_s[] = { 10, RBP_MAX_WINDOW, 1 };

struct options {
	struct rbp_engine_options engine;
	struct rbp_overrides overrides;
	rbp_pids pids;
};

static const struct rbp_setting rows[] = {
	{ .include = &rbp_pids_settings, RBP_MEMBER(struct options, pids) },
	{ .include = &rbp_engine_top_settings, RBP_MEMBER(struct options, engine) },
	{ .include = &rbp_override_settings, RBP_MEMBER(struct options, overrides) },
};

static const struct rbp_usage usage = {
	.synopsis = "rbperf top [-p PID]... [OPTIONS]\n",
	.description = "Shows the last ten seconds by method, thread, endpoint and process, with GVL and GC shares.\n"
		       "For a server, it also shows each endpoint's rate, latency and queue time.\n"
		       "Calls to databases, caches and other services are shown by the line that makes them.\n"
		       "Without -p, it follows every Ruby process.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 28,
	.notes = "Keys: 1-6 or Tab change the view, < and > the order, w the window. p pauses, s saves a profile, q "
		 "quits.\n",
	.examples = "sudo rbperf top\n"
		    "sudo rbperf top -p 4127\n",
};

struct top {
	struct options options;
	struct rbp_binaries binaries;
	struct rbp_engine *engine; /* NULL once the processes have ended */
	struct rbp_window seconds;
	size_t window; /* an index in windows_s */
	char *message;
	struct rbp_terminal *terminal;
	struct rbp_top_screen screen;
	struct rbp_top_scene scene;
};

static volatile sig_atomic_t told_to_leave;

static void close_top(struct top *top)
{
	rbp_terminal_close(&top->terminal);
	rbp_engine_free(&top->engine);
	rbp_binaries_free(&top->binaries);
	rbp_settings_clear(&usage.settings, &top->options);
	rbp_window_clear(&top->seconds);
	rbp_top_screen_free(&top->screen);
	rbp_free(&top->message);
}

static int parse(const struct rbp_command *command, int argc, char **argv, struct options *options)
{
	struct rbp_error ignored; /* a build may lack the key */

	options->engine = rbp_engine_default_options();
	/* No table shows span ids, and each would be a sample of its own. */
	rbp_key_set(&rbp_engine_settings, &options->engine, "trace_context", "no", &ignored);
	int status = rbp_parse_options(command, options, argc, argv);

	if (status != RBP_GO_ON)
		return status;
	if (optind < argc)
		return rbp_usage_error(command, "put -p before each PID", "unexpected argument '%s'", argv[optind]);
	options->engine.discover = !options->pids.count;
	if (options->engine.discover && !options->engine.children)
		return rbp_usage_error(command, "name the processes with -p PID", "--no-children needs -p");
	return RBP_GO_ON;
}

static void on_signal(int number)
{
	told_to_leave = number;
}

static int start(struct top *top, struct rbp_error *err)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct options *options = &top->options;
	int ret = rbp_overrides_load(&options->overrides, err);

	top->binaries.given = rbp_overrides_layout(&options->overrides);
	if (ret || (ret = rbp_terminal_check(err)) || (ret = rbp_host_check(options->overrides.patched_kernel, err)))
		return ret;
	RBP_VEC_EACH(pid, &options->pids) {
		RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;

		if ((ret = rbp_ruby_locate(*pid, options->engine.children, &top->binaries, &ruby, err)))
			return ret;
	}
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaction(endings[i], &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART }, NULL);
	signal(SIGXFSZ, SIG_IGN);
	if ((ret = rbp_terminal_open(&top->terminal, err)) ||
	    (ret = rbp_engine_new(&options->engine, &top->binaries, &top->engine, err)))
		return ret;
	return rbp_engine_start(top->engine, options->pids.items, options->pids.count, err);
}

/* Takes over the text, which may be NULL. */
static void say(struct top *top, char *message)
{
	free(top->message);
	top->scene.message = top->message = message;
}

static void read_status(struct top *top)
{
	struct rbp_engine_status status =
		top->engine ? rbp_engine_status(top->engine) : (struct rbp_engine_status){ 0 };

	top->scene.processes = status.processes;
	top->scene.window_s = windows_s[top->window];
	if (!top->engine)
		return;
	top->scene.frequency_hz = status.frequency_hz;
	top->scene.cost_percent = status.cost_percent;
}

/* Brings the scene's profile up to the latest second. */
static void catch_up(struct top *top)
{
	if (top->scene.paused)
		return;
	read_status(top);
	top->scene.profile = rbp_window_sum(&top->seconds, windows_s[top->window]);
}

static void end_second(struct top *top)
{
	top->scene.ended = !top->options.engine.discover && rbp_engine_is_over(top->engine);
	struct rbp_profile *second = top->scene.ended ? rbp_engine_finish(top->engine) : rbp_engine_cut(top->engine);

	/* No table shows kept requests, and each second has its own. */
	rbp_period_drop_types(&second, rbp_kept_types(second));
	rbp_window_add(&top->seconds, second);
	if (top->scene.ended)
		rbp_engine_free(&top->engine);
	catch_up(top);
	for (char *warning; (warning = rbp_terminal_next_warning(top->terminal));)
		say(top, warning);
}

/* A name with the date and time in it, which no file has yet. */
static char *name_file(void)
{
	char date[32];
	struct tm local;

	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime_r(&(time_t){ time(NULL) }, &local));
	char *path = rbp_format("rbperf-%s.pb.gz", date);

	for (int number = 2; !faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW); number++) {
		free(path);
		path = rbp_format("rbperf-%s-%d.pb.gz", date, number);
	}
	return path;
}

static char *save(const struct rbp_profile *shown)
{
	RBP_CLEANUP(rbp_free) char *path = name_file();
	RBP_CLEANUP(rbp_output_close) struct rbp_output output = RBP_OUTPUT_INIT;
	struct rbp_error err;

	if (!shown)
		return rbp_format("Nothing to save yet.");
	/* A copy has none of what has left the window. */
	RBP_CLEANUP(rbp_profile_free) struct rbp_profile *profile = rbp_profile_duplicate(shown);

	if (!rbp_user_file_create(&output, path, &err)) {
		rbp_pprof_write(profile, output.stream);
		if (!rbp_output_commit(&output, &err)) {
			rbp_info("Wrote %s", path);
			return rbp_format("Wrote %s", path);
		}
	}
	return rbp_format("Not saved: %s", err.cause);
}

/* Its title, which is how servers tell their workers apart. */
static char *command_of(int pid)
{
	RBP_CLEANUP(rbp_process_close) struct rbp_process process = RBP_PROCESS_INIT;
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes command = { 0 };
	struct rbp_error ignored;

	if (rbp_process_open(&process, pid, &ignored) || rbp_process_file(&process, "cmdline", &command))
		return rbp_format("(ended)");
	for (size_t i = 0; i < command.size; i++)
		if (!command.data[i])
			command.data[i] = ' ';
	RBP_CLEANUP(rbp_free) char *title = rbp_format("%.1000s", command.data);

	return rbp_redact_label(title);
}

static void take_key(struct top *top, int key)
{
	if (key != RBP_KEY_OTHER)
		say(top, key == 's' ? save(top->scene.profile) : NULL);
	if (key == 'q') {
		told_to_leave = SIGINT;
	} else if (key == 'p' || key == ' ') {
		top->scene.paused = !top->scene.paused;
		catch_up(top);
	} else if (key == 'w' && top->scene.paused) {
		say(top, rbp_format("Resume with p to change the window."));
	} else if (key == 'w') {
		top->window = (top->window + 1) % ARRAY_SIZE(windows_s);
		catch_up(top);
	} else {
		rbp_top_screen_key(&top->screen, key);
	}
}

static void show_until_told_to_leave(struct top *top)
{
	uint64_t next_cut = rbp_now_ns() + RBP_SECOND;
	bool changed = true;

	read_status(top);
	while (!told_to_leave) {
		uint64_t wait_ns = top->engine ? rbp_engine_step(top->engine) : RBP_SECOND;

		if (top->engine && rbp_now_ns() >= next_cut) {
			next_cut = rbp_now_ns() + RBP_SECOND;
			end_second(top);
			changed = true;
		}
		for (int count = 0, key; count < MAX_KEYS_AT_ONCE && (key = rbp_terminal_key()) != RBP_KEY_NONE;
		     count++) {
			take_key(top, key);
			changed = true;
		}
		/* After Ctrl-S a write would wait, and the events with it. */
		if (changed && poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, 0) > 0) {
			rbp_top_screen_draw(&top->screen, &top->scene);
			changed = false;
		}

		struct pollfd sources[] = { { .fd = STDIN_FILENO, .events = POLLIN },
					    { .fd = top->engine ? rbp_engine_fd(top->engine) : -1, .events = POLLIN } };
		wait_ns = top->engine ? RBP_MIN(wait_ns, rbp_excess(next_cut, rbp_now_ns())) : wait_ns;
		if (!told_to_leave && poll(sources, ARRAY_SIZE(sources), (int)((wait_ns + RBP_MS - 1) / RBP_MS)) > 0 &&
		    (sources[0].revents & ~POLLIN))
			return; /* the terminal is gone */
	}
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(close_top) struct top top = { .scene.command_of = command_of };
	struct rbp_error err;
	int status = parse(command, argc, argv, &top.options);

	if (status != RBP_GO_ON)
		return status;
	if (start(&top, &err)) {
		rbp_terminal_close(&top.terminal);
		return rbp_failure(&err);
	}
	show_until_told_to_leave(&top);
	return 0;
}

const struct rbp_command rbp_top_command = {
	.name = "top",
	.purpose = "watch Ruby processes live",
	.usage = &usage,
	.privileges = RBP_FOR_PROFILING,
	.run = run,
};
