#include "cmd/record_options.h"

#include <string.h>

#include "cmd/pid_flags.h"

#define MEMBER(name) RBP_MEMBER(struct rbp_record_options, name)

static const struct rbp_setting rows[] = {
	{ .include = &rbp_pids_settings, MEMBER(pids) },
	{ .flag = "duration",
	  .letter = 'd',
	  .argument = "TIME",
	  .kind = &rbp_time_value,
	  MEMBER(duration_ns),
	  .help = "30s, 250ms, 5m; a bare number is seconds" },
	{ .include = &rbp_engine_rate_settings, MEMBER(engine) },
	{ RBP_OUTPUT_FLAG, .kind = &rbp_text_value, MEMBER(output),
	  .help = "default " RBP_DEFAULT_PROFILE "; - is standard output; the extension sets the format" },
	{ RBP_FORMAT_FLAG, MEMBER(format),
	  .help = "pprof (default), summary, json, html, folded, speedscope, timeline or datadog" },
	{ RBP_QUIET_FLAG },
	{ RBP_VERBOSE_FLAG, .help = "also what libbpf and the kernel say" },
	{ .include = &rbp_engine_detail_settings, MEMBER(engine) },
	{ .include = &rbp_override_settings, MEMBER(overrides) },
};

const struct rbp_usage rbp_record_usage = {
	.synopsis = "rbperf record -p PID... [OPTIONS]\n"
		    "rbperf record [OPTIONS] -- COMMAND...\n",
	.description = "Records Ruby processes and their children until Ctrl-C, the duration or their end.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 28,
	.examples = "sudo rbperf record -p 4127 -d 30s\n"
		    "sudo rbperf record -o test.pb.gz -- bundle exec rake test\n",
	.operands = RBP_COMPLETE_COMMAND,
};

int rbp_record_options_parse(const struct rbp_command *command, int argc, char **argv,
			     struct rbp_record_options *options)
{
	int status = rbp_parse_options(command, options, argc, argv);
	struct rbp_error err;

	if (status != RBP_GO_ON)
		return status;
	if (!options->format && !(options->format = rbp_output_format_for(options->output, "pprof", &err)))
		return rbp_usage_error(command, err.fix, "%s", err.cause);
	options->engine.timeline |= strcmp(options->format->name, "timeline") == 0;
	if (!options->output)
		options->output = rbp_format("%s", options->format->binary ? RBP_DEFAULT_PROFILE : "-");
	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		return rbp_usage_error(command, "put -p before each PID, or -- before a command",
				       "unexpected argument '%s'", argv[optind]);
	options->command = optind < argc ? argv + optind : NULL;
	if (!options->command && !options->pids.count)
		return rbp_usage_error(command, "pass -p PID, or -- COMMAND", "no process or command to record");
	return RBP_GO_ON;
}

void rbp_record_options_free(struct rbp_record_options *options)
{
	rbp_settings_clear(&rbp_record_usage.settings, options);
}
