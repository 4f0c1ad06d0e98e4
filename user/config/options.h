/* The agent's settings for outputs, the spool, HTTP and Kubernetes. docs/backends.md describes each key. */
#pragma once
#include <stdio.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/vec.h"

enum rbp_output_kind {
	RBP_OUTPUT_DIRECTORY,
	RBP_OUTPUT_PYROSCOPE,
	RBP_OUTPUT_OTLP,
	RBP_OUTPUT_DATADOG,
};

struct rbp_words {
	char **items;
	size_t count, capacity;
};

void rbp_words_clear(struct rbp_words *words);

/* How to reach a server. Texts are NULL unless set. Secrets stay in their files, which are read for each request. */
struct rbp_server_options {
	char *url, *proxy, *proxy_credentials_file;
	char *ca_file, *cert_file, *key_file;
	char *token_file, *username, *password_file, *api_key_file, *headers_file, *tenant;
	uint64_t timeout_ns;
	bool cleartext_secrets; /* may be sent */
};

struct rbp_output_options {
	enum rbp_output_kind kind;
	char *section, *name; /* "otlp eu" and "otlp-eu" */
	struct rbp_server_options server;
	uint64_t max_request_bytes, retry_min_ns, retry_max_ns;
	uint64_t interval_ns; /* periods are merged until they cover this much */
	char *path;
	uint64_t max_bytes, max_age_ns; /* of a directory */
};

struct rbp_kubernetes_options {
	bool present, turned_off; /* the section, and its key */
	bool enabled;
	struct rbp_server_options server;
	char *node;
	struct rbp_words labels;
};

/* A zeroed one has no outputs. */
struct rbp_backend_options {
	RBP_VEC(struct rbp_output_options) outputs;
	char *spool_path; /* NULL for spools in memory */
	bool spool_in_memory, spool_by_default; /* as the key says; the path is not the config's */
	uint64_t spool_max_bytes, memory_spool_max_bytes;
	char *listen, *listen_token_file;
	bool has_http, no_pprof;
	bool public_pprof, public_metrics; /* served without the token */
	struct rbp_kubernetes_options kubernetes;
};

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

/* "9494", "127.0.0.1:9494", "localhost:9494" or "[::1]:9494". Returns the address's size, or 0 if it is none. */
socklen_t rbp_listen_address(const char *text, struct sockaddr_storage *address);
