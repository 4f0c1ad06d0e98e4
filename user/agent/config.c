#include "agent/config.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "config/ini_file.h"
#include "settings/keys.h"
#include "settings/values.h"

#define DEFAULT_FREQUENCY_HZ 19
#define MAX_PYROSCOPE_INTERVAL_NS (30 * 60 * RBP_SECOND)

#define MEMBER(name) RBP_MEMBER(struct rbp_config, name)

static const struct rbp_setting agent_rows[] = {
	{ .key = "period",
	  .kind = &rbp_time_value,
	  MEMBER(period_ns),
	  .least = 250 * RBP_MS,
	  .most = 3600 * RBP_SECOND,
	  .initial = "15s",
	  .expected = "a time from 250ms to 1h, such as 15s" },
	{ .key = "host", .kind = &rbp_text_value, MEMBER(host) },
	{ .key = "environment", .kind = &rbp_text_value, MEMBER(environment) },
	{ .include = &rbp_engine_settings, MEMBER(engine) },
	{ .include = &rbp_override_settings, MEMBER(overrides) },
};

/* The order keeps the output of --check as it was released. A new key needs no place in it, and one may be gone. */
static const struct rbp_settings agent_settings = {
	RBP_ROWS(agent_rows),
	.key_order = "period host environment frequency overhead max_frames buffer probes native alloc heap timeline "
		     "gvl_threshold endpoints trace_context endpoint_frame",
};

static int open_section(struct rbp_config *config, const char *title, struct rbp_section *section,
			struct rbp_error *err)
{
	if (strcmp(title, "agent") == 0) {
		*section = (struct rbp_section){ .name = title, .settings = agent_settings, .values = config };
		return 0;
	}
	if (strcmp(title, "select") == 0) {
		*section = (struct rbp_section){
			.name = title,
			.settings = rbp_rule_settings,
			.values = &config->rules,
			.key_fix = "use include_ or exclude_ with cgroup, command, user or namespace"
		};
		return 0;
	}
	int ret = rbp_backend_section_open(&config->backends, title, section, err);

	if (ret == -ENOENT)
		return rbp_fail(err, -EINVAL, "use one of [agent], [select], " RBP_BACKEND_SECTIONS,
				"there is no section [%.100s]", title);
	return ret;
}

static int set_key(const struct rbp_section *section, const char *key, const char *value, struct rbp_error *err)
{
	int ret = rbp_key_set(&section->settings, section->values, key, value, err);

	if (ret != -ENOENT)
		return ret;
	RBP_CLEANUP(rbp_free) char *keys = rbp_keys_text(&section->settings);
	RBP_CLEANUP(rbp_free) char *fix = rbp_format("use one of %s", keys);

	return rbp_fail(err, -EINVAL, section->key_fix ?: fix, "[%s] has no key '%.100s'", section->name, key);
}

static int apply(struct rbp_config *config, const struct rbp_ini *ini, const struct rbp_ini_entry *entry,
		 struct rbp_error *err)
{
	struct rbp_section section;
	int ret = open_section(config, entry->section, &section, err);

	if (ret || !entry->key)
		return ret;
	int first = rbp_key_repeats(&section.settings, entry->key) ? entry->line
								   : rbp_ini_line(ini, entry->section, entry->key);

	if (first != entry->line)
		return rbp_fail(err, -EINVAL, "remove one of the two", "%s is already set, on line %d", entry->key,
				first);
	return set_key(&section, entry->key, entry->value, err);
}

static int set_directory(struct rbp_config *config, const char *directory, struct rbp_error *err)
{
	struct rbp_section section;

	return open_section(config, "directory", &section, err) ?: set_key(&section, "path", directory, err);
}

static int finish_agent(struct rbp_config *config, const struct rbp_ini *ini, struct rbp_error *err)
{
	struct rbp_cross_check check = { .source = RBP_FROM_CONFIG };

	if (rbp_overrides_load(&config->overrides, err))
		return rbp_ini_blame(ini, rbp_ini_line(ini, "agent", "layout"), err);
	if (rbp_settings_check(&agent_settings, config, &check, err))
		return rbp_ini_blame(ini, rbp_ini_line(ini, "agent", check.blamed_key), err);
	return 0;
}

static int finish_outputs(struct rbp_config *config, const struct rbp_ini *ini, struct rbp_error *err)
{
	const char *title;

	if (rbp_backend_options_finish(&config->backends, &title, err))
		return rbp_ini_blame(ini, rbp_ini_line(ini, title, NULL), err);
	RBP_VEC_EACH(output, &config->backends.outputs) {
		if (output->kind != RBP_OUTPUT_PYROSCOPE ||
		    RBP_MAX(output->interval_ns, config->period_ns) <= MAX_PYROSCOPE_INTERVAL_NS)
			continue;
		rbp_error_set(err, "set period and interval to 30m or less",
			      "[%s] would get nothing: Pyroscope refuses what began an hour ago", output->section);
		return rbp_ini_blame(ini, rbp_ini_line(ini, output->section, NULL), err);
	}
	if (config->backends.outputs.count || config->backends.listen)
		return 0;
	rbp_error_set(err, "pass -o DIR, or add [directory], [pyroscope], [otlp], [datadog] or [http]",
		      "the profiles have nowhere to go");
	return rbp_ini_blame(ini, 0, err);
}

static int check_rules(const struct rbp_config *config, const struct rbp_ini *ini, struct rbp_error *err)
{
	if (config->backends.kubernetes.enabled || !rbp_rules_have(&config->rules, RBP_RULE_NAMESPACE))
		return 0;
	int included = rbp_ini_line(ini, "select", "include_namespace");
	int excluded = rbp_ini_line(ini, "select", "exclude_namespace");

	rbp_error_set(err, "add [kubernetes], without enabled = no",
		      "a pod's namespace is known only from the Kubernetes API");
	return rbp_ini_blame(ini, RBP_MAX(included, excluded), err);
}

static char *default_host(const struct rbp_kubernetes_options *kubernetes)
{
	struct utsname system;

	/* In a pod, the kernel's name for the host is the pod's. */
	if (kubernetes->enabled)
		return rbp_format("%s", kubernetes->node);
	return rbp_format("%s", uname(&system) ? "" : system.nodename);
}

int rbp_config_load(const char *path, const char *directory, struct rbp_config **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_config_free) struct rbp_config *config = rbp_alloc(1, sizeof(*config));
	RBP_CLEANUP(rbp_ini_clear) struct rbp_ini ini = { 0 };
	int ret = path ? rbp_ini_read(path, &ini, err) : 0;

	if (ret)
		return ret;
	rbp_settings_init(&agent_settings, config);
	config->engine.frequency_hz = DEFAULT_FREQUENCY_HZ;
	config->engine.discover = true;
	RBP_VEC_EACH(entry, &ini.entries)
		if (apply(config, &ini, entry, err))
			return rbp_ini_blame(&ini, entry->line, err);
	if (directory && (ret = set_directory(config, directory, err)))
		return ret;
	if ((ret = finish_agent(config, &ini, err) ?: finish_outputs(config, &ini, err) ?: check_rules(config, &ini, err)))
		return ret;
	if (!config->host)
		config->host = default_host(&config->backends.kubernetes);
	*out = RBP_TAKE(config);
	return 0;
}

void rbp_config_free(struct rbp_config **pointer)
{
	struct rbp_config *config = *pointer;

	if (!config)
		return;
	rbp_settings_clear(&agent_settings, config);
	rbp_rules_clear(&config->rules);
	rbp_backend_options_clear(&config->backends);
	rbp_free(pointer);
}

void rbp_config_write(const struct rbp_config *config, FILE *to)
{
	fputs("[agent]\n", to);
	rbp_keys_print(&agent_settings, config, to);
	fputs("\n[select]\n", to);
	rbp_rules_write(&config->rules, to);
	rbp_backend_options_write(&config->backends, to);
}

/* Printed, the settings can be compared whatever their kinds are. */
static char *capture_text(const struct rbp_config *config)
{
	struct rbp_bytes text;
	FILE *out = rbp_bytes_open(&text);

	rbp_keys_print(&rbp_engine_settings, &config->engine, out);
	rbp_keys_print(&rbp_layout_override_settings, &config->overrides, out);
	rbp_rules_write(&config->rules, out);
	fclose(out);
	return text.data;
}

bool rbp_config_same_capture(const struct rbp_config *a, const struct rbp_config *b)
{
	RBP_CLEANUP(rbp_free) char *first = capture_text(a);
	RBP_CLEANUP(rbp_free) char *second = capture_text(b);

	return strcmp(first, second) == 0 &&
	       memcmp(&a->overrides.layout, &b->overrides.layout, sizeof(struct rbp_layout)) == 0;
}
