#include "config/backends.h"

#include <errno.h>
#include <string.h>

#include "config/values.h"
#include "http/url.h"
#include "settings/keys.h"

#define MAX_OUTPUTS 16
#define MAX_NAME 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"
#define STATE_DIRECTORY "/var/lib/rbperf"
#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

/* Tags: the sections that have a key. */
#define IN(output_kind) (1U << (output_kind))
#define IN_DIRECTORY IN(RBP_OUTPUT_DIRECTORY)
#define IN_PUSHED (IN(RBP_OUTPUT_PYROSCOPE) | IN(RBP_OUTPUT_OTLP) | IN(RBP_OUTPUT_DATADOG))
#define IN_KUBERNETES IN(ARRAY_SIZE(output_kinds))

static const struct output_kind {
	const char *name;
	const char *example; /* of the key that it cannot do without */
	struct {
		const char *key, *text;
	} defaults[2]; /* in place of the rows' */
} output_kinds[] = {
	[RBP_OUTPUT_DIRECTORY] = { .name = "directory", .example = "path = /var/lib/rbperf/profiles" },
	/* Half of what Pyroscope takes in one burst. */
	[RBP_OUTPUT_PYROSCOPE] = { .name = "pyroscope",
				   .example = "url = http://pyroscope:4040",
				   .defaults = { { "max_request_size", "1M" } } },
	[RBP_OUTPUT_OTLP] = { .name = "otlp", .example = "url = http://localhost:4318" },
	[RBP_OUTPUT_DATADOG] = { .name = "datadog",
				 .example = "url = http://localhost:8126",
				 .defaults = { { "timeout", "30s" }, { "interval", "60s" } } },
};

#define SERVER(name) RBP_MEMBER(struct rbp_server_options, name)
#define OUTPUT(name) RBP_MEMBER(struct rbp_output_options, name)
#define KUBERNETES(name) RBP_MEMBER(struct rbp_kubernetes_options, name)
#define SHARED(name) RBP_MEMBER(struct rbp_backend_options, name)

static const struct rbp_setting server_rows[] = {
	{ .key = "url", .kind = &rbp_url_value, SERVER(url), .tags = IN_PUSHED | IN_KUBERNETES },
	{ .key = "tenant", .kind = &rbp_text_value, SERVER(tenant), .tags = IN(RBP_OUTPUT_PYROSCOPE) },
	{ .key = "api_key_file", .kind = &rbp_secret_file_value, SERVER(api_key_file), .tags = IN(RBP_OUTPUT_DATADOG) },
	{ .key = "token_file", .kind = &rbp_secret_file_value, SERVER(token_file), .tags = IN_PUSHED | IN_KUBERNETES },
	{ .key = "username", .kind = &rbp_text_value, SERVER(username), .tags = IN_PUSHED },
	{ .key = "password_file", .kind = &rbp_secret_file_value, SERVER(password_file), .tags = IN_PUSHED },
	{ .key = "headers_file", .kind = &rbp_headers_file_value, SERVER(headers_file), .tags = IN_PUSHED },
	{ .key = "ca_file", .kind = &rbp_pem_file_value, SERVER(ca_file), .tags = IN_PUSHED | IN_KUBERNETES },
	{ .key = "cert_file", .kind = &rbp_pem_file_value, SERVER(cert_file), .tags = IN_PUSHED },
	{ .key = "key_file", .kind = &rbp_key_file_value, SERVER(key_file), .tags = IN_PUSHED },
	{ .key = "cleartext_secrets",
	  .kind = &rbp_switch_value,
	  SERVER(cleartext_secrets),
	  .tags = IN_PUSHED | IN_KUBERNETES },
	{ .key = "proxy", .kind = &rbp_proxy_value, SERVER(proxy), .tags = IN_PUSHED | IN_KUBERNETES },
	{ .key = "proxy_credentials_file",
	  .kind = &rbp_secret_file_value,
	  SERVER(proxy_credentials_file),
	  .tags = IN_PUSHED },
	{ .key = "timeout", .kind = &rbp_strict_time_value, SERVER(timeout_ns), .initial = "10s", .tags = IN_PUSHED },
};

static const struct rbp_settings server_settings = { RBP_ROWS(server_rows) };

static const struct rbp_setting output_rows[] = {
	{ .key = "path", .kind = &rbp_directory_value, OUTPUT(directory.path), .tags = IN_DIRECTORY },
	{ .key = "max_size",
	  .kind = &rbp_strict_size_value,
	  OUTPUT(directory.max_bytes),
	  .initial = "1G",
	  .tags = IN_DIRECTORY },
	{ .key = "max_age",
	  .kind = &rbp_strict_time_value,
	  OUTPUT(directory.max_age_ns),
	  .initial = "24h",
	  .tags = IN_DIRECTORY },
	{ .include = &server_settings, OUTPUT(server) },
	{ .key = "interval", .kind = &rbp_strict_time_value, OUTPUT(interval_ns), .tags = IN_PUSHED },
	/* What gRPC takes in one message beyond a collector. */
	{ .key = "max_request_size",
	  .kind = &rbp_strict_size_value,
	  OUTPUT(max_request_bytes),
	  .initial = "4M",
	  .tags = IN_PUSHED },
	/* The default of each depends on the other. */
	{ .key = "retry_min", .kind = &rbp_strict_time_value, OUTPUT(retry_min_ns), .tags = IN_PUSHED | IN_DIRECTORY },
	{ .key = "retry_max", .kind = &rbp_strict_time_value, OUTPUT(retry_max_ns), .tags = IN_PUSHED | IN_DIRECTORY },
};

static const struct rbp_setting spool_rows[] = {
	{ .key = "path", .kind = &rbp_directory_value, SHARED(spool_path) },
	{ .key = "in_memory", .kind = &rbp_switch_value, SHARED(spool_in_memory) },
	{ .key = "max_size", .kind = &rbp_strict_size_value, SHARED(spool_max_bytes) },
};

static const struct rbp_setting http_rows[] = {
	{ .key = "listen", .kind = &rbp_listen_value, SHARED(listen) },
	{ .key = "token_file", .kind = &rbp_secret_file_value, SHARED(listen_token_file) },
	{ .key = "pprof", .kind = &rbp_switched_off_value, SHARED(no_pprof) },
	{ .key = "public_pprof", .kind = &rbp_switch_value, SHARED(public_pprof) },
	{ .key = "public_metrics", .kind = &rbp_switch_value, SHARED(public_metrics) },
	{ .key = "endpoint_metrics", .kind = &rbp_switched_off_value, SHARED(no_endpoint_metrics) },
};

static const struct rbp_settings cluster_settings = { RBP_ROWS(server_rows), .only = IN_KUBERNETES };

static const struct rbp_setting kubernetes_rows[] = {
	{ .key = "enabled", .kind = &rbp_switched_off_value, KUBERNETES(turned_off) },
	{ .key = "node", .kind = &rbp_text_value, KUBERNETES(node) },
	{ .key = "labels", .kind = &rbp_pod_labels_value, KUBERNETES(labels) },
	{ .include = &cluster_settings, KUBERNETES(server) },
};

static const struct rbp_settings any_output_settings = { RBP_ROWS(output_rows) };
static const struct rbp_settings spool_settings = { RBP_ROWS(spool_rows) };
static const struct rbp_settings http_settings = { RBP_ROWS(http_rows) };
static const struct rbp_settings kubernetes_settings = { RBP_ROWS(kubernetes_rows),
							 .key_order = "enabled node labels url ca_file" };

static struct rbp_settings output_settings(enum rbp_output_kind kind)
{
	return (struct rbp_settings){ RBP_ROWS(output_rows), .only = IN(kind) };
}

static struct rbp_output_options new_output(enum rbp_output_kind kind, const char *title, const char *name)
{
	const struct output_kind *own = &output_kinds[kind];
	struct rbp_output_options output = { .kind = kind,
					     .section = rbp_format("%s", title),
					     .name = rbp_format("%s", name) };
	struct rbp_error ignored;

	rbp_settings_init(&any_output_settings, &output);
	for (size_t i = 0; i < ARRAY_SIZE(own->defaults) && own->defaults[i].key; i++)
		rbp_key_set(&any_output_settings, &output, own->defaults[i].key, own->defaults[i].text, &ignored);
	return output;
}

static int open_output(struct rbp_backend_options *options, enum rbp_output_kind kind, const char *title,
		       struct rbp_section *section, struct rbp_error *err)
{
	const char *first = output_kinds[kind].name, *second = title[strlen(first)] ? title + strlen(first) + 1 : "";
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%s%s%s", first, *second ? "-" : "", second);

	*section = (struct rbp_section){ .name = first, .settings = output_settings(kind) };
	RBP_VEC_EACH(known, &options->outputs)
		if (strcmp(known->name, name) == 0)
			section->values = known;
	if (section->values)
		return 0;
	if (second[strspn(second, NAME_CHARACTERS)] || strlen(name) > MAX_NAME)
		return rbp_fail(err, -EINVAL, "use one short word of small letters, digits, - and _",
				"'%s' cannot name an output", second);
	if (options->outputs.count == MAX_OUTPUTS)
		return rbp_fail(err, -EINVAL, "remove some", "there can be at most %d outputs", MAX_OUTPUTS);
	RBP_VEC_PUSH(&options->outputs, new_output(kind, title, name));
	section->values = &options->outputs.items[options->outputs.count - 1];
	return 0;
}

static bool has_first_word(const char *title, const char *word)
{
	return rbp_starts_with(title, word) && strcspn(title, " ") == strlen(word);
}

int rbp_backend_section_open(struct rbp_backend_options *options, const char *title, struct rbp_section *section,
			     struct rbp_error *err)
{
	for (enum rbp_output_kind kind = 0; kind < ARRAY_SIZE(output_kinds); kind++)
		if (has_first_word(title, output_kinds[kind].name))
			return open_output(options, kind, title, section, err);
	if (strcmp(title, "spool") == 0) {
		*section = (struct rbp_section){ .name = title, .settings = spool_settings, .values = options };
	} else if (strcmp(title, "http") == 0) {
		*section = (struct rbp_section){ .name = title, .settings = http_settings, .values = options };
		options->has_http = true;
	} else if (strcmp(title, "kubernetes") == 0) {
		*section = (struct rbp_section){ .name = title,
						 .settings = kubernetes_settings,
						 .values = &options->kubernetes };
		options->kubernetes.present = true;
	} else {
		return -ENOENT;
	}
	return 0;
}

static void default_to(uint64_t *value, uint64_t usual)
{
	if (!*value)
		*value = usual;
}

static int check_cleartext(const struct rbp_server_options *server, const char *section, struct rbp_error *err)
{
	const char *secret = server->token_file ?: server->password_file ?: server->api_key_file ?: server->headers_file;

	if (!secret || server->cleartext_secrets || !rbp_server_is_cleartext(server))
		return 0;
	return rbp_fail(err, -EINVAL, "use https://, or on a network that you trust add: cleartext_secrets = yes",
			"[%s] would send the secret in %s to another host unencrypted", section, secret);
}

static int check_credentials(const struct rbp_server_options *server, const char *section, struct rbp_error *err)
{
	if (!server->cert_file != !server->key_file)
		return rbp_fail(err, -EINVAL, "add the other", "[%s] has only one of cert_file and key_file", section);
	if (!server->username != !server->password_file)
		return rbp_fail(err, -EINVAL, "add the other", "[%s] has only one of username and password_file",
				section);
	if (server->token_file && server->password_file)
		return rbp_fail(err, -EINVAL, "remove one", "[%s] has both token_file and password_file", section);
	return check_cleartext(server, section, err);
}

static int finish_output(struct rbp_output_options *output, struct rbp_error *err)
{
	bool is_directory = output->kind == RBP_OUTPUT_DIRECTORY;

	if (is_directory ? !output->directory.path : !output->server.url) {
		RBP_CLEANUP(rbp_free)
		char *fix = rbp_format("remove the section, or add one such as %s", output_kinds[output->kind].example);

		return rbp_fail(err, -EINVAL, fix, "[%s] has no %s", output->section, is_directory ? "path" : "url");
	}
	default_to(&output->retry_max_ns, RBP_MAX(output->retry_min_ns, 60 * RBP_SECOND));
	default_to(&output->retry_min_ns, RBP_MIN(output->retry_max_ns, 500 * RBP_MS));
	if (output->retry_min_ns > output->retry_max_ns)
		return rbp_fail(err, -EINVAL, "lower it", "retry_min of [%s] is above retry_max", output->section);
	return is_directory ? 0 : check_credentials(&output->server, output->section, err);
}

/* The pod's own credentials go only to its own cluster's server. */
static int find_cluster(struct rbp_server_options *server, struct rbp_error *err)
{
	const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");

	if (!host || !port)
		return rbp_fail(err, -EINVAL, "set url, ca_file and token_file",
				"[kubernetes] has no url, and the agent is not in a pod");
	server->url = rbp_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
	if (!server->ca_file)
		server->ca_file = rbp_format(SERVICE_ACCOUNT "/ca.crt");
	if (!server->token_file)
		server->token_file = rbp_format(SERVICE_ACCOUNT "/token");
	return 0;
}

static int finish_kubernetes(struct rbp_kubernetes_options *options, struct rbp_error *err)
{
	const char *node = options->node ? options->node : getenv("NODE_NAME");

	if (!node || !*node)
		return rbp_fail(err, -EINVAL, "set node, or the variable NODE_NAME, to this node's name",
				"[kubernetes] does not know the node");
	if (node[strspn(node, NAME_CHARACTERS ".")])
		return rbp_fail(err, -EINVAL, "write it as `kubectl get nodes` shows it", "'%s' cannot name a node",
				node);
	if (!options->node)
		options->node = rbp_format("%s", node);
	if (!options->server.proxy)
		options->server.proxy = rbp_format("none");
	return options->server.url ? check_cleartext(&options->server, "kubernetes", err)
				   : find_cluster(&options->server, err);
}

/* systemd separates a unit's state directories with colons. */
static char *default_spool(void)
{
	const char *state = getenv("STATE_DIRECTORY");

	if (!state || *state != '/')
		state = STATE_DIRECTORY;
	return rbp_format("%.*s/spool", (int)strcspn(state, ":"), state);
}

static int finish_spool(struct rbp_backend_options *options, struct rbp_error *err)
{
	if (options->spool_path && options->spool_in_memory)
		return rbp_fail(err, -EINVAL, "remove one", "[spool] has both path and in_memory");
	bool pushes = false;

	RBP_VEC_EACH(output, &options->outputs)
		pushes |= output->kind != RBP_OUTPUT_DIRECTORY;
	options->spool_by_default = pushes && !options->spool_path && !options->spool_in_memory;
	if (options->spool_by_default)
		options->spool_path = default_spool();
	options->memory_spool_max_bytes = options->spool_max_bytes ?: 8 << 20;
	default_to(&options->spool_max_bytes, options->spool_path ? 256 << 20 : options->memory_spool_max_bytes);
	return 0;
}

int rbp_backend_options_finish(struct rbp_backend_options *options, const char **title, struct rbp_error *err)
{
	*title = "spool";
	if (finish_spool(options, err))
		return -EINVAL;
	RBP_VEC_EACH(output, &options->outputs) {
		*title = output->section;
		if (finish_output(output, err))
			return -EINVAL;
	}
	*title = "http";
	if (options->has_http && !options->listen)
		return rbp_fail(err, -EINVAL, "remove the section, or add one such as listen = 9494",
				"[http] has no listen");
	*title = "kubernetes";
	options->kubernetes.enabled = options->kubernetes.present && !options->kubernetes.turned_off;
	return options->kubernetes.enabled ? finish_kubernetes(&options->kubernetes, err) : 0;
}

static void write_section(const char *title, struct rbp_settings settings, const void *values, FILE *to)
{
	fprintf(to, "\n[%s]\n", title);
	rbp_keys_print(&settings, values, to);
}

void rbp_backend_options_write(const struct rbp_backend_options *options, FILE *to)
{
	RBP_VEC_EACH(output, &options->outputs)
		write_section(output->section, output_settings(output->kind), output, to);
	write_section("spool", spool_settings, options, to);
	if (options->listen)
		write_section("http", http_settings, options, to);
	if (options->kubernetes.enabled)
		write_section("kubernetes", kubernetes_settings, &options->kubernetes, to);
}

void rbp_backend_options_clear(struct rbp_backend_options *options)
{
	RBP_VEC_EACH(output, &options->outputs) {
		rbp_settings_clear(&any_output_settings, output);
		free(output->section);
		free(output->name);
	}
	RBP_VEC_FREE(&options->outputs);
	rbp_settings_clear(&spool_settings, options);
	rbp_settings_clear(&http_settings, options);
	rbp_settings_clear(&kubernetes_settings, &options->kubernetes);
	*options = (struct rbp_backend_options){ 0 };
}
