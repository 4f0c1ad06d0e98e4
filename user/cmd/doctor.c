#include "base/text.h"
#include "capture/abilities.h"
#include "capture/host.h"
#include "cmd/command.h"
#include "cmd/pid_flags.h"
#include "config/overrides.h"
#include "engine/engine.h"
#include "engine/features.h"
#include "ruby/attach/locate.h"
#include "ruby/vm/sites.h"
#include "ruby/vm/threads.h"

struct settings {
	int pid;
	struct rbp_overrides overrides;
};

static const struct rbp_setting rows[] = {
	{ RBP_PID_FLAG, .kind = &rbp_pid_value, RBP_MEMBER(struct settings, pid), .help = "also check this process" },
	{ .include = &rbp_override_settings, RBP_MEMBER(struct settings, overrides) },
};

static const struct rbp_usage usage = {
	.synopsis = "rbperf doctor [-p PID] [OPTIONS]\n",
	.description = "Checks the kernel, BTF, privileges and, with -p, a process. Names the fix for each failure.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 24,
	.examples = "sudo rbperf doctor -p 4127\n",
	.one_example = true,
};

static void close_settings(struct settings *settings)
{
	rbp_settings_clear(&usage.settings, settings);
}

static void print(const char *verdict, const char *subject, const char *finding, const char *fix)
{
	RBP_CLEANUP(rbp_free) char *safe = rbp_text_printable(finding);

	printf("%-4s  %-10s  %s\n", verdict, subject, safe);
	if (fix && *fix)
		printf("  fix: %s\n", fix);
}

static bool print_result(const char *subject, int ret, const struct rbp_error *result)
{
	print(ret ? "FAIL" : "ok", subject, result->cause, result->fix);
	return !ret;
}

static bool check_programs(struct rbp_binaries *binaries)
{
	struct rbp_engine_options options = rbp_engine_default_options();
	RBP_CLEANUP(rbp_engine_free) struct rbp_engine *engine = NULL;
	struct rbp_error result;
	int ret = rbp_engine_new(&options, binaries, &engine, &result);

	if (!ret)
		rbp_error_set(&result, NULL, "the programs load and attach");
	return print_result("BPF", ret, &result);
}

static void describe_waits(const struct rbp_ruby *ruby, bool uprobes)
{
	if (!(ruby->vm.flags & RBP_VM_STATES))
		print("warn", "GVL", "none: the GVL is not where the layout says, so waits are `unknown`",
		      "install this Ruby's debug symbols, or pass --layout");
	else if (!rbp_sites_handoff_needed(ruby))
		print("ok", "GVL", "scheduler: this Ruby needs no probe", NULL);
	else if (uprobes && rbp_sites_handoff(ruby)->count)
		print("ok", "GVL", "scheduler+uprobe; a lower bound with --no-probes", NULL);
	else
		print("warn", "GVL",
		      "lower-bound: the hand-off cannot be probed, so short waits after a wake-up are missed", NULL);
	if (rbp_threads_may_be_mn(ruby))
		print("warn", "threads", "M:N threads wait out of the kernel's sight: their GVL wait is a lower bound",
		      NULL);
}

static void describe_gc(const struct rbp_ruby *ruby, bool uprobes)
{
	const struct rbp_sites *sites = rbp_sites_gc(ruby);

	if (!uprobes || !sites->count)
		print("warn", "GC", "counted: its start cannot be probed, so collections have no stack of their own",
		      NULL);
	else
		print("ok", "GC",
		      sites->usdt ? "usdt: each collection has its stack" : "uprobe: each collection has its stack",
		      NULL);
}

static void print_diagnosis(bool ok, const char *subject, const char *finding, const char *fix)
{
	print(ok ? "ok" : "warn", subject, finding, fix);
}

static bool check_target(int pid, struct rbp_binaries *binaries, bool uprobes)
{
	RBP_CLEANUP(rbp_ruby_free) struct rbp_ruby *ruby = NULL;
	struct rbp_error result;
	int ret = rbp_ruby_locate(pid, true, binaries, &ruby, &result);

	if (!ret)
		rbp_error_set(&result, NULL, "PID %d is Ruby %s, and matches the layout from %s", ruby->process.pid,
			      rbp_version_text(ruby->binary->version).text, ruby->binary->layout_source);
	if (!print_result("target", ret, &result))
		return false;
	describe_waits(ruby, uprobes);
	describe_gc(ruby, uprobes);
	rbp_features_diagnose(ruby, print_diagnosis);
	return true;
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(close_settings) struct settings settings = { 0 };
	RBP_CLEANUP(rbp_binaries_free) struct rbp_binaries binaries = { 0 };
	struct rbp_error result;
	bool healthy, uprobes = rbp_kernel_can(RBP_KERNEL_UPROBES);
	int status = rbp_parse_options(command, &settings, argc, argv);

	if (status != RBP_GO_ON)
		return status;
	if (optind < argc)
		return rbp_usage_error(command, "name a process with -p PID", "unexpected argument '%s'", argv[optind]);
	if (rbp_overrides_load(&settings.overrides, &result))
		return rbp_failure(&result);
	binaries.given = rbp_overrides_layout(&settings.overrides);

	healthy = print_result("kernel", rbp_host_check_kernel(settings.overrides.patched_kernel, &result), &result);
	for (const struct rbp_host_check *check = rbp_host_checks; check->subject; check++)
		healthy &= print_result(check->subject, check->run(&result), &result);
	healthy = healthy && check_programs(&binaries);
	if (!uprobes)
		print("warn", "uprobes", "the kernel offers none",
		      "boot a kernel built with CONFIG_UPROBE_EVENTS=y, and mount /sys");
	if (settings.pid)
		healthy &= check_target(settings.pid, &binaries, uprobes);
	return healthy ? 0 : RBP_EXIT_FAILURE;
}

const struct rbp_command rbp_doctor_command = {
	.name = "doctor",
	.purpose = "check that this machine, and a process, can be profiled",
	.usage = &usage,
	.privileges = RBP_FOR_PROFILING,
	.run = run,
};
