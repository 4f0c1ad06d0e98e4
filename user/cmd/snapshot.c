#include <errno.h>

#include "cmd/command.h"
#include "cmd/pid_flags.h"
#include "config/overrides.h"
#include "engine/features.h"
#include "proc/descriptors.h"
#include "ruby/attach/locate.h"
#include "ruby/heap/census.h"
#include "snapshot/heap.h"
#include "snapshot/json.h"
#include "snapshot/text.h"

struct settings {
	int pid;
	struct rbp_overrides overrides;
	bool heap, json;
};

static int parse_only_pid(const struct rbp_given *given, void *member, struct rbp_error *err)
{
	if (*(int *)member)
		return rbp_fail(err, -EINVAL, "run it once for each process", "snapshot takes one -p");
	return rbp_pid_value.parse(given, member, err);
}

static const struct rbp_value_kind only_pid_value = { .size = sizeof(int), .parse = parse_only_pid };

static const struct rbp_setting rows[] = {
	{ RBP_PID_FLAG, .kind = &only_pid_value, RBP_MEMBER(struct settings, pid),
	  .help = "a Ruby process, or the parent of one" },
	{ .flag = "heap",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct settings, heap),
	  .help = "also count the objects on its heap, by class" },
	{ .flag = "json",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct settings, json),
	  .help = "print JSON instead of text" },
	{ .include = &rbp_layout_override_settings, RBP_MEMBER(struct settings, overrides) },
};

static const struct rbp_usage usage = {
	.synopsis = "rbperf snapshot -p PID [OPTIONS]\n",
	.description = "Shows each thread's state, endpoint and stack, who holds the GVL and each awaited lock, and\n"
		       "deadlocks. The process may be running, hung or stopped. It is only read.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 21,
	.examples = "sudo rbperf snapshot -p 4127\n"
		    "sudo rbperf snapshot -p 4127 --json | jq .deadlocks\n",
};

static void close_settings(struct settings *settings)
{
	rbp_settings_clear(&usage.settings, settings);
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

/* NULL in a build without a feature that knows requests. */
static rbp_endpoint_reader *endpoint_reader(void)
{
	for (int id = 0; id < RBP_FEATURE_COUNT; id++)
		if (rbp_features[id]->endpoint_of)
			return rbp_features[id]->endpoint_of;
	return NULL;
}

static int show(const struct settings *settings, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_binaries_free)
	struct rbp_binaries binaries = { .given = rbp_overrides_layout(&settings->overrides) };
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;
	RBP_CLEANUP(rbp_snapshot_free) struct rbp_snapshot snapshot = { 0 };
	RBP_CLEANUP(rbp_heap_census_free) struct rbp_heap_census *census = NULL;
	int ret = rbp_ruby_locate(settings->pid, true, &binaries, &ruby, err);

	if (ret || (ret = rbp_snapshot_take(ruby, endpoint_reader(), &snapshot, err)))
		return ret;
	/* The threads are worth having even if the heap cannot be read. */
	ret = settings->heap ? rbp_heap_census_take(ruby, &census, err) : 0;
	print(settings, &snapshot, census);
	return ret;
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(close_settings) struct settings settings = { 0 };
	struct rbp_error err;
	int status = rbp_parse_options(command, &settings, argc, argv);

	if (status != RBP_GO_ON)
		return status;
	if (optind < argc)
		return rbp_usage_error(command, "name a process with -p PID", "unexpected argument '%s'", argv[optind]);
	if (!settings.pid)
		return rbp_usage_error(command, "name a process with -p PID; `pgrep -a ruby` lists some",
				       "snapshot needs a process");
	if (rbp_overrides_load(&settings.overrides, &err))
		return rbp_failure(&err);
	rbp_descriptors_raise_limit();
	return show(&settings, &err) ? rbp_failure(&err) : 0;
}

const struct rbp_command rbp_snapshot_command = {
	.name = "snapshot",
	.purpose = "show what every thread is doing now",
	.usage = &usage,
	.privileges = RBP_FOR_PATHS | RBP_CAP(CHECKPOINT_RESTORE) | RBP_CAP(SYS_ADMIN),
	.run = run,
};
