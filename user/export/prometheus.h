/* The lines of Prometheus's text format. */
#pragma once
#include "base/util.h"

/* The most that a name from a process keeps as a label's value, with its NUL. */
#define RBP_METRIC_LABEL_SIZE 256

/* Begins a family. `type` is such as "counter". */
void rbp_prometheus_family(FILE *out, const char *name, const char *type, const char *help);
/* Ends a series' line. */
void rbp_prometheus_count(FILE *out, uint64_t count);
void rbp_prometheus_seconds(FILE *out, uint64_t ns);
/* key="value", escaped. The caller frees it. */
char *rbp_prometheus_label(const char *key, const char *value);
