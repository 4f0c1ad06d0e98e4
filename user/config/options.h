/* The agent's settings for outputs, the spool, HTTP and Kubernetes. docs/backends.md describes each key. */
#pragma once
#include <stdio.h>

#include "base/log.h"
#include "export/options.h"

/*
 * Applies `key = value` of [section], or with NULL for both notes that the section is there. The error says what is
 * wrong and the caller adds where. Returns -ENOENT, and leaves err alone, for a section that is not one of
 * RBP_BACKEND_SECTIONS.
 */
int rbp_backend_options_set(struct rbp_backend_options *options, const char *section, const char *key,
			    const char *value, struct rbp_error *err);
#define RBP_BACKEND_SECTIONS "[directory], [pyroscope], [otlp], [datadog], [spool], [http], [kubernetes]"
/*
 * After the last key: fills in defaults, and checks what no single key shows, such as a missing one. Writes nothing and
 * connects to nothing. On failure *section is the one at fault, as in "otlp" or "otlp eu", and is borrowed.
 */
int rbp_backend_options_finish(struct rbp_backend_options *options, const char **section, struct rbp_error *err);
/* As sections of a config file. No secret is among it. */
void rbp_backend_options_write(const struct rbp_backend_options *options, FILE *to);
void rbp_backend_options_clear(struct rbp_backend_options *options);
