#include "agent/config.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "abi/records.h"
#include "base/units.h"
#include "config/ini_file.h"
#include "config/values.h"
#include "ruby/layout/file.h"

#define DEFAULT_FREQUENCY_HZ 19
#define DEFAULT_PERIOD_NS (15 * RBP_SECOND)

enum type {
	SWITCH,
	COUNT,
	SIZE,
	TIME,
	PERCENT,
	TEXT,
	METHODS,
};

static const struct key {
	const char *name;
	enum type type;
	size_t offset;
	uint64_t least, most;
	const char *expected;
} keys[] = {
#define AT(member) offsetof(struct rbp_config, member)
	{ "period", TIME, AT(period_ns), 250 * RBP_MS, 3600 * RBP_SECOND, "a time from 250ms to 1h, such as 15s" },
	{ "host", TEXT, AT(host), 0, 0, "a text without control characters" },
	{ "environment", TEXT, AT(environment), 0, 0, "a text without control characters" },
	{ "frequency", COUNT, AT(engine.frequency_hz), 1, 10000, "a whole number from 1 to 10000" },
	{ "overhead", PERCENT, AT(engine.overhead_percent), 0, 0, "a percentage above 0 and up to 100" },
	{ "max_frames", COUNT, AT(engine.max_frames), 4, RBP_MAX_FRAMES, "a whole number from 4 to 8192" },
	{ "buffer", SIZE, AT(engine.buffer_bytes), 1, 1 << 30, "a size from 1K to 1G, such as 8M" },
	{ "probes", SWITCH, AT(engine.probes), 0, 0, "yes or no" },
	{ "native", SWITCH, AT(engine.native.enabled), 0, 0, "yes or no" },
	{ "alloc", SWITCH, AT(engine.memory.alloc), 0, 0, "yes or no" },
	{ "heap", SWITCH, AT(engine.memory.heap), 0, 0, "yes or no" },
	{ "timeline", SWITCH, AT(engine.timeline), 0, 0, "yes or no" },
	{ "gvl_threshold", TIME, AT(engine.gvl_threshold_ns), 1, UINT64_MAX, "a time such as 10ms" },
	{ "endpoints", SWITCH, AT(engine.context.endpoints), 0, 0, "yes or no" },
	{ "trace_context", SWITCH, AT(engine.context.trace_context), 0, 0, "yes or no" },
	{ "endpoint_frame", METHODS, AT(endpoint_frames), 0, 0, "a method such as Shop#price or Shop.open" },
	{ "layout", TEXT, AT(layout_path), 0, 0, "a text without control characters" },
	{ "patched_kernel", SWITCH, AT(patched_kernel), 0, 0, "yes or no" },
#undef AT
};

static bool parse(const struct key *key, const char *value, void *field)
{
	size_t owner = strcspn(value, "#.");
	uint64_t number = 0;
	struct rbp_error ignored;

	switch (key->type) {
	case SWITCH:
		return !rbp_parse_switch(key->name, value, field, &ignored);
	case PERCENT:
		return !rbp_percent_parse(value, field);
	case TEXT:
		return !rbp_parse_text(key->name, value, field, &ignored);
	case METHODS:
		RBP_VEC_PUSH((struct rbp_words *)field, rbp_format("%s", value));
		return owner && value[owner] && value[owner + 1];
	case TIME:
		rbp_duration_parse(value, &number);
		*(uint64_t *)field = number;
		break;
	default:
		if (key->type == SIZE ? rbp_parse_size(key->name, value, &number, &ignored)
				      : rbp_integer_parse(value, 0, UINT32_MAX, &number))
			return false;
		*(uint32_t *)field = (uint32_t)number;
	}
	return number >= key->least && number <= key->most;
}

static int set_agent(struct rbp_config *config, const char *name, const char *value, struct rbp_error *err)
{
	char fix[sizeof(err->fix)] = "use one of";

	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
		if (strcmp(name, key->name) != 0) {
			snprintf(fix + strlen(fix), sizeof(fix) - strlen(fix), "%s %s", key > keys ? "," : "",
				 key->name);
			continue;
		}
		if (parse(key, value, (char *)config + key->offset))
			return strcmp(name, "layout") == 0 ? rbp_layout_load(value, &config->layout, err) : 0;
		snprintf(fix, sizeof(fix), "give %s %s", name, key->expected);
		return rbp_fail(err, -EINVAL, fix, "bad value '%.200s' for %s", value, name);
	}
	return rbp_fail(err, -EINVAL, fix, "[agent] has no key '%.100s'", name);
}

/* The first setting of the section with this key, or for NULL the section's own line. Returns 0 if there is none. */
static int line_of(const struct rbp_ini *ini, const char *section, const char *key)
{
	RBP_VEC_EACH(setting, &ini->settings)
		if (section && strcmp(setting->section, section) == 0 &&
		    (!key || (setting->key && strcmp(setting->key, key) == 0)))
			return setting->line;
	return 0;
}

static bool is_repeatable(const struct rbp_ini_setting *setting)
{
	return !setting->key || strcmp(setting->section, "select") == 0 ||
	       strcmp(setting->key, "endpoint_frame") == 0 || strcmp(setting->key, "labels") == 0;
}

static int apply(struct rbp_config *config, const struct rbp_ini *ini, const struct rbp_ini_setting *setting,
		 struct rbp_error *err)
{
	int first = is_repeatable(setting) ? setting->line : line_of(ini, setting->section, setting->key);

	if (first != setting->line)
		return rbp_fail(err, -EINVAL, "remove one of the two", "%s is already set, on line %d", setting->key,
				first);
	if (strcmp(setting->section, "select") == 0)
		return setting->key ? rbp_rules_add(&config->rules, setting->key, setting->value, err) : 0;
	if (strcmp(setting->section, "agent") == 0)
		return setting->key ? set_agent(config, setting->key, setting->value, err) : 0;
	rbp_error_set(err, "use one of [agent], [select], " RBP_BACKEND_SECTIONS, "there is no section [%.100s]",
		      setting->section);
	return rbp_backend_options_set(&config->backends, setting->section, setting->key, setting->value, err);
}

#define MAX_PYROSCOPE_INTERVAL_NS (30 * 60 * RBP_SECOND)

/* What no single key shows. Sets *line to where the trouble is, if anywhere. */
static int finish(struct rbp_config *config, const struct rbp_ini *ini, int *line, struct rbp_error *err)
{
	const char *section = NULL;
	struct utsname system;

	config->engine.memory.alloc |= config->engine.memory.heap;
	config->engine.context.endpoint_frames = (const char *const *)config->endpoint_frames.items;
	config->engine.context.endpoint_frame_count = config->endpoint_frames.count;
	*line = line_of(ini, "agent", "probes");
	if (config->engine.memory.alloc && !config->engine.probes)
		return rbp_fail(err, -EINVAL, "set probes = yes, or turn off alloc and heap",
				"alloc and heap need a probe");

	int ret = rbp_backend_options_finish(&config->backends, &section, err);
	*line = ret ? line_of(ini, section, NULL) : 0;
	if (ret)
		return ret;
	RBP_VEC_EACH(output, &config->backends.outputs) {
		*line = line_of(ini, output->section, NULL);
		if (output->kind == RBP_OUTPUT_PYROSCOPE &&
		    RBP_MAX(output->interval_ns, config->period_ns) > MAX_PYROSCOPE_INTERVAL_NS)
			return rbp_fail(err, -EINVAL, "set period and interval to 30m or less",
					"[%s] would get nothing: Pyroscope refuses what began an hour ago",
					output->section);
	}
	*line = 0;
	/* In a pod, the kernel's name for the host is the pod's. */
	const char *node = config->backends.kubernetes.enabled ? config->backends.kubernetes.node : NULL;
	if (!config->host)
		config->host = rbp_format("%s", node ? node : uname(&system) ? "" : system.nodename);
	if (!config->backends.outputs.count && !config->backends.listen)
		return rbp_fail(err, -EINVAL,
				"pass -o DIR, or add [directory], [pyroscope], [otlp], [datadog] or [http]",
				"the profiles have nowhere to go");
	*line = RBP_MAX(line_of(ini, "select", "include_namespace"), line_of(ini, "select", "exclude_namespace"));
	if (rbp_rules_have(&config->rules, RBP_RULE_NAMESPACE) && !config->backends.kubernetes.enabled)
		return rbp_fail(err, -EINVAL, "add [kubernetes], without enabled = no",
				"a pod's namespace is known only from the Kubernetes API");
	return 0;
}

int rbp_config_load(const char *path, const char *directory, struct rbp_config **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_config_free) struct rbp_config *config = rbp_alloc(1, sizeof(*config));
	RBP_CLEANUP(rbp_ini_clear) struct rbp_ini ini = { 0 };
	int ret = path ? rbp_ini_read(path, &ini, err) : 0, line;

	if (ret)
		return ret;
	config->period_ns = DEFAULT_PERIOD_NS;
	config->engine = rbp_engine_defaults;
	config->engine.frequency_hz = DEFAULT_FREQUENCY_HZ;
	config->engine.discover = true;
	RBP_VEC_EACH(setting, &ini.settings)
		if (apply(config, &ini, setting, err))
			return rbp_ini_blame(&ini, setting->line, err);
	if (directory && (ret = rbp_backend_options_set(&config->backends, "directory", "path", directory, err)))
		return ret;
	if ((ret = finish(config, &ini, &line, err)))
		return path ? rbp_ini_blame(&ini, line, err) : ret;
	*out = RBP_TAKE(config);
	return 0;
}

void rbp_config_free(struct rbp_config **pointer)
{
	struct rbp_config *config = *pointer;

	if (!config)
		return;
	free(config->host);
	free(config->environment);
	free(config->layout_path);
	RBP_VEC_EACH(frame, &config->endpoint_frames)
		free(*frame);
	RBP_VEC_FREE(&config->endpoint_frames);
	rbp_rules_clear(&config->rules);
	rbp_backend_options_clear(&config->backends);
	rbp_free(pointer);
}

static void write_key(const struct key *key, const void *field, FILE *to)
{
	if (key->type == SWITCH)
		rbp_value_write(rbp_parse_switch, key->name, field, to);
	else if (key->type == PERCENT)
		fprintf(to, "%s = %g%%\n", key->name, *(const double *)field);
	else if (key->type == TIME)
		rbp_value_write(rbp_parse_duration, key->name, field, to);
	else if (key->type == TEXT)
		rbp_value_write(rbp_parse_text, key->name, field, to);
	else if (key->type == METHODS)
		RBP_VEC_EACH(method, (const struct rbp_words *)field)
			rbp_value_write(rbp_parse_text, key->name, method, to);
	else if (*(const uint32_t *)field)
		fprintf(to, "%s = %u%s\n", key->name, *(const uint32_t *)field, key->type == SIZE ? "B" : "");
}

/* The keys for members from this offset on. */
static void write_settings(const struct rbp_config *config, size_t offset, FILE *to)
{
	fputs("[agent]\n", to);
	for (const struct key *key = keys; key < keys + ARRAY_SIZE(keys); key++)
		if (key->offset >= offset)
			write_key(key, (const char *)config + key->offset, to);
	fputs("\n[select]\n", to);
	rbp_rules_write(&config->rules, to);
}

void rbp_config_write(const struct rbp_config *config, FILE *to)
{
	write_settings(config, 0, to);
	rbp_backend_options_write(&config->backends, to);
}

static char *capture_text(const struct rbp_config *config)
{
	char *text = NULL;
	size_t size;
	FILE *stream = rbp_allocated(open_memstream(&text, &size));

	write_settings(config, offsetof(struct rbp_config, engine), stream);
	fclose(stream);
	return text;
}

bool rbp_config_same_capture(const struct rbp_config *a, const struct rbp_config *b)
{
	RBP_CLEANUP(rbp_free) char *first = capture_text(a);
	RBP_CLEANUP(rbp_free) char *second = capture_text(b);

	return strcmp(first, second) == 0 && memcmp(&a->layout, &b->layout, sizeof(a->layout)) == 0;
}
