#include "export/prometheus.h"

#include <inttypes.h>
#include <string.h>

void rbp_prometheus_family(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void rbp_prometheus_count(FILE *out, uint64_t count)
{
	fprintf(out, " %" PRIu64 "\n", count);
}

void rbp_prometheus_seconds(FILE *out, uint64_t ns)
{
	fprintf(out, " %llu.%09llu\n", ns / RBP_SECOND, ns % RBP_SECOND);
}

char *rbp_prometheus_label(const char *key, const char *value)
{
	RBP_CLEANUP(rbp_free) char *escaped = rbp_alloc(strlen(value) + 1, 2);

	for (char *to = escaped; *value; value++) {
		if (strchr("\\\"\n", *value))
			*to++ = '\\';
		*to++ = (char)(*value == '\n' ? 'n' : *value);
	}
	return rbp_format("%s=\"%s\"", key, escaped);
}
