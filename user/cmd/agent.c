#include "agent/agent.h"

#include "cmd/command.h"

struct settings {
	char *config, *directory;
	bool check;
};

static const struct rbp_setting rows[] = {
	{ .flag = "config",
	  .letter = 'c',
	  .argument = "FILE",
	  .kind = &rbp_text_value,
	  RBP_MEMBER(struct settings, config),
	  .help = "settings and outputs, as INI; see docs/agent.md",
	  .completes = RBP_COMPLETE_FILE },
	{ .flag = "output",
	  .letter = 'o',
	  .argument = "DIR",
	  .kind = &rbp_text_value,
	  RBP_MEMBER(struct settings, directory),
	  .help = "write a profile for each period to this directory",
	  .completes = RBP_COMPLETE_DIRECTORY },
	{ .flag = "check",
	  .kind = &rbp_switch_value,
	  RBP_MEMBER(struct settings, check),
	  .help = "print the settings, or what is wrong with them, and exit" },
	{ RBP_QUIET_FLAG },
	{ RBP_VERBOSE_FLAG, .help = "also each process that is found, and what libbpf says" },
};

static const struct rbp_usage usage = {
	.synopsis = "rbperf agent -o DIR\n"
		    "rbperf agent --config FILE [--check]\n",
	.description = "Profiles every Ruby process of this host until it is stopped. SIGHUP reloads the config.\n",
	.settings = { RBP_ROWS(rows) },
	.help_column = 28,
	.examples = "sudo rbperf agent -o /var/lib/rbperf/profiles\n"
		    "sudo rbperf report /var/lib/rbperf/profiles --from 10m\n",
};

static void close_settings(struct settings *settings)
{
	rbp_settings_clear(&usage.settings, settings);
}

static int run(const struct rbp_command *command, int argc, char **argv)
{
	RBP_CLEANUP(close_settings) struct settings settings = { 0 };
	RBP_CLEANUP(rbp_config_free) struct rbp_config *config = NULL;
	struct rbp_error err;
	int status = rbp_parse_options(command, &settings, argc, argv);

	if (status != RBP_GO_ON)
		return status;
	if (optind < argc)
		return rbp_usage_error(command, "put -o before a directory, or --config before a file",
				       "unexpected argument '%s'", argv[optind]);
	if (!settings.config && !settings.directory)
		return rbp_usage_error(command, "pass -o DIR, or --config FILE", "the profiles have nowhere to go");
	if (rbp_config_load(settings.config, settings.directory, &config, &err))
		return rbp_failure(&err);
	if (settings.check) {
		rbp_config_write(config, stdout);
		return 0;
	}
	return rbp_agent_run(RBP_TAKE(config), settings.config, settings.directory, &err) ? rbp_failure(&err) : 0;
}

const struct rbp_command rbp_agent_command = {
	.name = "agent",
	.purpose = "profile every Ruby process of a host, continuously",
	.usage = &usage,
	.privileges = RBP_FOR_PROFILING | RBP_CAP(NET_BIND_SERVICE),
	.run = run,
};
