/* The agent's settings for outputs, the spool and its HTTP server. docs/backends.md describes each. */
#pragma once
#include "base/vec.h"
#include "http/options.h"
#include "kubernetes/options.h"
#include "store/directory.h"

enum rbp_output_kind {
	RBP_OUTPUT_DIRECTORY,
	RBP_OUTPUT_PYROSCOPE,
	RBP_OUTPUT_OTLP,
	RBP_OUTPUT_DATADOG,
};

struct rbp_output_options {
	enum rbp_output_kind kind;
	char *section, *name; /* "otlp eu" and "otlp-eu" */
	struct rbp_server_options server;
	uint64_t max_request_bytes, retry_min_ns, retry_max_ns;
	uint64_t interval_ns; /* periods are merged until they cover this much */
	struct rbp_directory_options directory;
};

/* A zeroed one has no outputs. */
struct rbp_backend_options {
	RBP_VEC(struct rbp_output_options) outputs;
	char *spool_path; /* NULL for spools in memory */
	bool spool_in_memory, spool_by_default; /* as the key says; the path is not the config's */
	uint64_t spool_max_bytes, memory_spool_max_bytes;
	char *listen, *listen_token_file;
	bool has_http, no_pprof, no_endpoint_metrics;
	bool public_pprof, public_metrics; /* served without the token */
	struct rbp_kubernetes_options kubernetes;
};
