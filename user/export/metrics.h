/* The agent's figures in Prometheus's text format. docs/backends.md lists them. Not thread-safe. */
#pragma once
#include "export/slice.h"
#include "store/spool.h"

struct rbp_metrics;

struct rbp_output_figures {
	const char *name;
	bool directory;
	struct rbp_spool_counts counts;
};

struct rbp_metrics *rbp_metrics_new(void);
/* Counts a cut, which is `early` if its period goes on. `skipped` is how many before it were thrown away unseen. */
void rbp_metrics_add(struct rbp_metrics *metrics, const struct rbp_profile *cut, uint64_t cut_ns, bool early,
		     uint64_t skipped);
void rbp_metrics_write(const struct rbp_metrics *metrics, const struct rbp_output_figures *outputs, size_t output_count,
		       FILE *out);
/* Those of requests and jobs, which name endpoints. */
void rbp_metrics_write_endpoints(const struct rbp_metrics *metrics, FILE *out);
void rbp_metrics_free(struct rbp_metrics **metrics);
