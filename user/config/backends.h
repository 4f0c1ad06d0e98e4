/* The sections of the agent's config for outputs, the spool, HTTP and Kubernetes. docs/backends.md describes each key.
 */
#pragma once
#include "export/options.h"
#include "settings/setting.h"

#define RBP_BACKEND_SECTIONS "[directory], [pyroscope], [otlp], [datadog], [spool], [http], [kubernetes]"

/* A section of a config file, and where its values go. */
struct rbp_section {
	const char *name; /* without an output's second word */
	struct rbp_settings settings;
	void *values; /* good until the next section is opened */
	const char *key_fix; /* for a key that it lacks; NULL lists those that it has */
};

/*
 * Finds the section with this title, such as "spool" or "otlp eu", and turns on what it stands for. Returns -ENOENT,
 * and leaves err alone, if it is not one of RBP_BACKEND_SECTIONS.
 */
int rbp_backend_section_open(struct rbp_backend_options *options, const char *title, struct rbp_section *section,
			     struct rbp_error *err);
/*
 * After the last key: fills in the defaults that depend on other keys, and checks what no single key shows, such as a
 * missing one. Writes nothing and connects to nothing. On failure *title, which is borrowed, is the section at fault.
 */
int rbp_backend_options_finish(struct rbp_backend_options *options, const char **title, struct rbp_error *err);
/* As sections of a config file. No secret is among it. */
void rbp_backend_options_write(const struct rbp_backend_options *options, FILE *to);
void rbp_backend_options_clear(struct rbp_backend_options *options);
