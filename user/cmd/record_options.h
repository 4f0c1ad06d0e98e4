/* The command line of `rbperf record`. */
#pragma once
#include "cmd/command.h"
#include "cmd/formats.h"
#include "config/overrides.h"
#include "engine/options.h"
#include "proc/process.h"

struct rbp_record_options {
	struct rbp_engine_options engine;
	struct rbp_overrides overrides;
	rbp_pids pids;
	char **command; /* or NULL */
	uint64_t duration_ns; /* 0: no limit */
	char *output;
	const struct rbp_output_format *format;
};

extern const struct rbp_usage rbp_record_usage;

/* As rbp_parse_options(), into zeroed options. */
int rbp_record_options_parse(const struct rbp_command *command, int argc, char **argv,
			     struct rbp_record_options *options);
void rbp_record_options_free(struct rbp_record_options *options);
