#include "cmd/command.h"
#include "features/memory/heap/census.h"
#include "features/memory/heap/census_print.h"
#include "proc/descriptors.h"
#include "ruby/layout/file.h"
#include "snapshot/json.h"
#include "snapshot/text.h"

enum {
	OPTION_HEAP = 256,
	OPTION_JSON,
	OPTION_LAYOUT,
};

struct settings {
	int pid;
	const char *layout;
	bool heap, json;
};

static bool take(void *context, int option, const char *value, struct rbp_error *err)
{
	struct settings *settings = context;

	if (option == 'p' && settings->pid) {
		rbp_error_set(err, "run it once for each process", "snapshot takes one -p");
		return false;
	}
	if (option == 'p')
		return rbp_option_pid(value, &settings->pid, err);
	if (option == OPTION_LAYOUT)
		settings->layout = value;
	settings->heap |= option == OPTION_HEAP;
	settings->json |= option == OPTION_JSON;
	return true;
}

static void print(const struct settings *settings, const struct rbp_snapshot *snapshot,
		  const struct rbp_heap_census *census)
{
	if (!settings->json) {
		rbp_snapshot_write(snapshot, stdout);
		if (census) {
			putchar('\n');
			rbp_heap_census_write(census, stdout);
		}
		return;
	}
	json_auto_t *document = rbp_snapshot_json(snapshot);

	if (census)
		json_object_set_new(document, "heap", rbp_heap_census_json(census));
	/* ASCII, so that no name can steer the terminal that shows it. */
	json_dumpf(document, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}

static int show(const struct settings *settings, const struct rbp_layout *layout, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_binaries_free) struct rbp_binaries binaries = { .given = layout };
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;
	RBP_CLEANUP(rbp_snapshot_free) struct rbp_snapshot snapshot = { 0 };
	RBP_CLEANUP(rbp_heap_census_free) struct rbp_heap_census *census = NULL;
	int ret = rbp_ruby_locate(settings->pid, true, &binaries, &ruby, err);

	if (ret || (ret = rbp_snapshot_take(ruby, &snapshot, err)))
		return ret;
	/* The threads are worth having even if the heap cannot be read. */
	ret = settings->heap ? rbp_heap_census_take(ruby, &census, err) : 0;
	print(settings, &snapshot, census);
	return ret;
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	static const struct option names[] = { { "pid", required_argument, NULL, 'p' },
					       { "heap", no_argument, NULL, OPTION_HEAP },
					       { "json", no_argument, NULL, OPTION_JSON },
					       { "layout", required_argument, NULL, OPTION_LAYOUT },
					       { 0 } };
	struct settings settings = { 0 };
	struct rbp_layout layout;
	struct rbp_error err;
	int status =
		rbp_parse_options(command, &(struct rbp_option_set){ "p:", names, take, false }, &settings, argc, argv);

	if (status >= 0)
		return status;
	if (optind < argc)
		return rbp_usage_error(command, "name a process with -p PID", "unexpected argument '%s'", argv[optind]);
	if (!settings.pid)
		return rbp_usage_error(command, "name a process with -p PID; `pgrep -a ruby` lists some",
				       "snapshot needs a process");
	if (settings.layout && rbp_layout_load(settings.layout, &layout, &err))
		return rbp_failure(&err);
	rbp_descriptors_raise_limit();
	return show(&settings, settings.layout ? &layout : NULL, &err) ? rbp_failure(&err) : 0;
}

const struct rbp_command rbp_snapshot_command = {
	"snapshot",
	"show what every thread is doing now",
	"Usage: rbperf snapshot -p PID [OPTIONS]\n"
	"\n"
	"Shows each thread's state and stack, who holds the GVL and each awaited lock, and deadlocks.\n"
	"The process may be running, hung or stopped. It is only read.\n"
	"\n"
	"  -p, --pid PID      a Ruby process, or the parent of one\n"
	"      --heap         also count the objects on its heap, by class\n"
	"      --json         print JSON instead of text\n"
	"      --layout FILE  the output of `rbperf layout`, for a Ruby that rbperf does not know\n"
	"\n"
	"Examples:\n"
	"  sudo rbperf snapshot -p 4127\n"
	"  sudo rbperf snapshot -p 4127 --json | jq .deadlocks\n",
	run,
};
