#include "config/options.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "config/values.h"
#include "http/url.h"

#define MAX_OUTPUTS 16
#define MAX_NAME 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"
#define STATE_DIRECTORY "/var/lib/rbperf"
#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

/* The outputs come first, as in enum rbp_output_kind. */
enum section {
	DIRECTORY,
	PYROSCOPE,
	OTLP,
	DATADOG,
	SPOOL,
	HTTP,
	KUBERNETES,
	SECTIONS
};

static const char *const section_names[] = {
	"directory", "pyroscope", "otlp", "datadog", "spool", "http", "kubernetes"
};

#define IN(section) (1U << (section))
#define PUSHED (IN(PYROSCOPE) | IN(OTLP) | IN(DATADOG))
#define OUTPUT(field) offsetof(struct rbp_output_options, field)
#define SHARED(field) offsetof(struct rbp_backend_options, field)

static const struct key {
	const char *name;
	unsigned int sections;
	rbp_value_parser *parse;
	size_t offset;
} keys[] = {
	{ "path", IN(DIRECTORY), rbp_parse_directory, OUTPUT(directory.path) },
	{ "max_size", IN(DIRECTORY), rbp_parse_size, OUTPUT(directory.max_bytes) },
	{ "max_age", IN(DIRECTORY), rbp_parse_duration, OUTPUT(directory.max_age_ns) },
	{ "url", PUSHED, rbp_parse_url, OUTPUT(server.url) },
	{ "tenant", IN(PYROSCOPE), rbp_parse_text, OUTPUT(server.tenant) },
	{ "api_key_file", IN(DATADOG), rbp_parse_secret_file, OUTPUT(server.api_key_file) },
	{ "token_file", PUSHED, rbp_parse_secret_file, OUTPUT(server.token_file) },
	{ "username", PUSHED, rbp_parse_text, OUTPUT(server.username) },
	{ "password_file", PUSHED, rbp_parse_secret_file, OUTPUT(server.password_file) },
	{ "headers_file", PUSHED, rbp_parse_headers_file, OUTPUT(server.headers_file) },
	{ "ca_file", PUSHED, rbp_parse_file, OUTPUT(server.ca_file) },
	{ "cert_file", PUSHED, rbp_parse_file, OUTPUT(server.cert_file) },
	{ "key_file", PUSHED, rbp_parse_key_file, OUTPUT(server.key_file) },
	{ "cleartext_secrets", PUSHED, rbp_parse_switch, OUTPUT(server.cleartext_secrets) },
	{ "proxy", PUSHED, rbp_parse_proxy, OUTPUT(server.proxy) },
	{ "proxy_credentials_file", PUSHED, rbp_parse_secret_file, OUTPUT(server.proxy_credentials_file) },
	{ "timeout", PUSHED, rbp_parse_duration, OUTPUT(server.timeout_ns) },
	{ "interval", PUSHED, rbp_parse_duration, OUTPUT(interval_ns) },
	{ "max_request_size", PUSHED, rbp_parse_size, OUTPUT(max_request_bytes) },
	{ "retry_min", PUSHED | IN(DIRECTORY), rbp_parse_duration, OUTPUT(retry_min_ns) },
	{ "retry_max", PUSHED | IN(DIRECTORY), rbp_parse_duration, OUTPUT(retry_max_ns) },
	{ "path", IN(SPOOL), rbp_parse_directory, SHARED(spool_path) },
	{ "in_memory", IN(SPOOL), rbp_parse_switch, SHARED(spool_in_memory) },
	{ "max_size", IN(SPOOL), rbp_parse_size, SHARED(spool_max_bytes) },
	{ "listen", IN(HTTP), rbp_parse_listen, SHARED(listen) },
	{ "token_file", IN(HTTP), rbp_parse_secret_file, SHARED(listen_token_file) },
	{ "pprof", IN(HTTP), rbp_parse_switch_off, SHARED(no_pprof) },
	{ "public_pprof", IN(HTTP), rbp_parse_switch, SHARED(public_pprof) },
	{ "public_metrics", IN(HTTP), rbp_parse_switch, SHARED(public_metrics) },
	{ "enabled", IN(KUBERNETES), rbp_parse_switch_off, SHARED(kubernetes.turned_off) },
	{ "node", IN(KUBERNETES), rbp_parse_text, SHARED(kubernetes.node) },
	{ "labels", IN(KUBERNETES), rbp_parse_labels, SHARED(kubernetes.labels) },
	{ "url", IN(KUBERNETES), rbp_parse_url, SHARED(kubernetes.server.url) },
	{ "ca_file", IN(KUBERNETES), rbp_parse_file, SHARED(kubernetes.server.ca_file) },
	{ "token_file", IN(KUBERNETES), rbp_parse_secret_file, SHARED(kubernetes.server.token_file) },
	{ "cleartext_secrets", IN(KUBERNETES), rbp_parse_switch, SHARED(kubernetes.server.cleartext_secrets) },
	{ "proxy", IN(KUBERNETES), rbp_parse_proxy, SHARED(kubernetes.server.proxy) },
};

static int find_output(struct rbp_backend_options *options, enum section kind, const char *suffix, void **output,
		       struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *name = rbp_format("%s%s%s", section_names[kind], *suffix ? "-" : "", suffix);

	RBP_VEC_EACH(known, &options->outputs) {
		*output = known;
		if (strcmp(known->name, name) == 0)
			return 0;
	}
	if (suffix[strspn(suffix, NAME_CHARACTERS)] || strlen(name) > MAX_NAME)
		return rbp_fail(err, -EINVAL, "use one short word of small letters, digits, - and _",
				"'%s' cannot name an output", suffix);
	if (options->outputs.count == MAX_OUTPUTS)
		return rbp_fail(err, -EINVAL, "remove some", "there can be at most %d outputs", MAX_OUTPUTS);
	RBP_VEC_PUSH(&options->outputs,
		     (struct rbp_output_options){
			     .kind = (enum rbp_output_kind)kind,
			     .section = rbp_format("%s%s%s", section_names[kind], *suffix ? " " : "", suffix),
			     .name = RBP_TAKE(name) });
	*output = &options->outputs.items[options->outputs.count - 1];
	return 0;
}

static int unknown_key(enum section section, const char *key, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_bytes_free) struct rbp_bytes fix = { 0 };
	FILE *out = rbp_bytes_open(&fix);
	const char *before = "use one of ";

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (keys[i].sections & IN(section)) {
			fprintf(out, "%s%s", before, keys[i].name);
			before = ", ";
		}
	}
	fclose(out);
	return rbp_fail(err, -EINVAL, fix.data, "[%s] has no key '%.100s'", section_names[section], key);
}

int rbp_backend_options_set(struct rbp_backend_options *options, const char *section, const char *key,
			    const char *value, struct rbp_error *err)
{
	size_t length = strcspn(section, " \t");
	const char *suffix = section + length + strspn(section + length, " \t");
	enum section which = 0;
	void *base = options;

	while (which < SECTIONS &&
	       (strlen(section_names[which]) != length || !rbp_starts_with(section, section_names[which])))
		which++;
	if (which == SECTIONS || (which > DATADOG && *suffix))
		return -ENOENT;
	if (which <= DATADOG && find_output(options, which, suffix, &base, err))
		return -EINVAL;
	options->has_http |= which == HTTP;
	options->kubernetes.present |= which == KUBERNETES;
	if (!key)
		return 0;
	for (const struct key *known = keys; known < keys + ARRAY_SIZE(keys); known++) {
		if (!(known->sections & IN(which)) || strcmp(known->name, key) != 0)
			continue;
		if (!*value)
			return rbp_fail(err, -EINVAL, "give it one, or remove the line", "%s has no value", key);
		return known->parse(key, value, (char *)base + known->offset, err) ? -EINVAL : 0;
	}
	return unknown_key(which, key, err);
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

static int finish_output(struct rbp_output_options *output, struct rbp_error *err)
{
	static const char *const examples[] = {
		[RBP_OUTPUT_DIRECTORY] = "remove the section, or add one such as path = /var/lib/rbperf/profiles",
		[RBP_OUTPUT_PYROSCOPE] = "remove the section, or add one such as url = http://pyroscope:4040",
		[RBP_OUTPUT_OTLP] = "remove the section, or add one such as url = http://localhost:4318",
		[RBP_OUTPUT_DATADOG] = "remove the section, or add one such as url = http://localhost:8126",
	};
	const struct rbp_server_options *server = &output->server;
	bool directory = output->kind == RBP_OUTPUT_DIRECTORY, datadog = output->kind == RBP_OUTPUT_DATADOG;

	default_to(&output->directory.max_bytes, 1ULL << 30);
	default_to(&output->directory.max_age_ns, 24 * 3600 * RBP_SECOND);
	default_to(&output->server.timeout_ns, (datadog ? 30 : 10) * RBP_SECOND);
	default_to(&output->interval_ns, datadog ? 60 * RBP_SECOND : 0);
	/* Half of what Pyroscope takes in one burst, and what gRPC takes in one message beyond a collector. */
	default_to(&output->max_request_bytes, output->kind == RBP_OUTPUT_PYROSCOPE ? 1 << 20 : 4 << 20);
	default_to(&output->retry_max_ns, RBP_MAX(output->retry_min_ns, 60 * RBP_SECOND));
	default_to(&output->retry_min_ns, RBP_MIN(output->retry_max_ns, 500 * RBP_MS));

	if (directory ? !output->directory.path : !server->url)
		return rbp_fail(err, -EINVAL, examples[output->kind], "[%s] has no %s", output->section,
				directory ? "path" : "url");
	if (!server->username != !server->password_file || !server->cert_file != !server->key_file)
		return rbp_fail(err, -EINVAL, "add the other", "[%s] has only one of %s", output->section,
				!server->cert_file != !server->key_file ? "cert_file and key_file"
									: "username and password_file");
	if (server->token_file && server->password_file)
		return rbp_fail(err, -EINVAL, "remove one", "[%s] has both token_file and password_file",
				output->section);
	if (output->retry_min_ns > output->retry_max_ns)
		return rbp_fail(err, -EINVAL, "lower it", "retry_min of [%s] is above retry_max", output->section);
	return directory ? 0 : check_cleartext(server, output->section, err);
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
	return options->server.url ? check_cleartext(&options->server, section_names[KUBERNETES], err)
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
	RBP_VEC_EACH(output, &options->outputs)
		options->spool_by_default |=
			output->kind != RBP_OUTPUT_DIRECTORY && !options->spool_path && !options->spool_in_memory;
	if (options->spool_by_default)
		options->spool_path = default_spool();
	options->memory_spool_max_bytes = options->spool_max_bytes ?: 8 << 20;
	default_to(&options->spool_max_bytes, options->spool_path ? 256 << 20 : options->memory_spool_max_bytes);
	return 0;
}

int rbp_backend_options_finish(struct rbp_backend_options *options, const char **section, struct rbp_error *err)
{
	*section = section_names[SPOOL];
	if (finish_spool(options, err))
		return -EINVAL;
	RBP_VEC_EACH(output, &options->outputs) {
		*section = output->section;
		if (finish_output(output, err))
			return -EINVAL;
	}
	*section = section_names[HTTP];
	if (options->has_http && !options->listen)
		return rbp_fail(err, -EINVAL, "remove the section, or add one such as listen = 9494",
				"[http] has no listen");
	*section = section_names[KUBERNETES];
	options->kubernetes.enabled = options->kubernetes.present && !options->kubernetes.turned_off;
	return options->kubernetes.enabled ? finish_kubernetes(&options->kubernetes, err) : 0;
}

static void write_section(const char *name, enum section section, const void *base, FILE *to)
{
	fprintf(to, "\n[%s]\n", name);
	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++)
		if (key->sections & IN(section))
			rbp_value_write(key->parse, key->name, (const char *)base + key->offset, to);
}

void rbp_backend_options_write(const struct rbp_backend_options *options, FILE *to)
{
	RBP_VEC_EACH(output, &options->outputs)
		write_section(output->section, (enum section)output->kind, output, to);
	write_section(section_names[SPOOL], SPOOL, options, to);
	if (options->listen)
		write_section(section_names[HTTP], HTTP, options, to);
	if (options->kubernetes.enabled)
		write_section(section_names[KUBERNETES], KUBERNETES, options, to);
}

static void clear_server(struct rbp_server_options *server)
{
	char *texts[] = { server->url,		server->proxy,	      server->proxy_credentials_file,
			  server->ca_file,	server->cert_file,    server->key_file,
			  server->token_file,	server->username,     server->password_file,
			  server->api_key_file, server->headers_file, server->tenant };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		free(texts[i]);
}

void rbp_backend_options_clear(struct rbp_backend_options *options)
{
	RBP_VEC_EACH(output, &options->outputs) {
		clear_server(&output->server);
		free(output->section);
		free(output->name);
		free(output->directory.path);
	}
	RBP_VEC_FREE(&options->outputs);
	clear_server(&options->kubernetes.server);
	rbp_words_clear(&options->kubernetes.labels);
	free(options->kubernetes.node);
	free(options->spool_path);
	free(options->listen);
	free(options->listen_token_file);
	*options = (struct rbp_backend_options){ 0 };
}
