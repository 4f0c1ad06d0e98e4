/* The agent's settings. docs/agent.md describes each key. */
#pragma once
#include "agent/rules.h"
#include "config/backends.h"
#include "config/overrides.h"
#include "engine/options.h"

struct rbp_config {
	uint64_t period_ns;
	char *host, *environment; /* the second may be NULL */
	struct rbp_backend_options backends;
	struct rbp_engine_options engine;
	struct rbp_overrides overrides;
	struct rbp_rules rules;
};

/* Either may be NULL. `directory` takes the place of the file's [directory] path. */
int rbp_config_load(const char *path, const char *directory, struct rbp_config **out, struct rbp_error *err);
void rbp_config_free(struct rbp_config **config);
/* The settings in force, as a config file. No secret is among it. */
void rbp_config_write(const struct rbp_config *config, FILE *to);
/* Whether one engine serves both: they differ at most in the period, the identity and the outputs. */
bool rbp_config_same_capture(const struct rbp_config *a, const struct rbp_config *b);
