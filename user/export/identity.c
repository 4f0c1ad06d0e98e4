#include "export/identity.h"

#include <ctype.h>
#include <string.h>

#include "profile/statistics.h"
#include "store/period.h"

#define FIELD(name) offsetof(struct rbp_identity, name)

static const struct rbp_identity_name names[] = {
	{ .label = RBP_LABEL_SERVICE_NAME, .otlp = "service.name", .datadog = "service", .offset = FIELD(service) },
	{ .label = RBP_LABEL_ENV,
	  .otlp = "deployment.environment.name",
	  .datadog = "env",
	  .offset = FIELD(environment) },
	{ .label = RBP_LABEL_VERSION, .otlp = "service.version", .datadog = "version", .offset = FIELD(version) },
	{ .label = RBP_LABEL_HOST, .otlp = "host.name", .datadog = "host", .offset = FIELD(host) },
	{ .label = RBP_LABEL_CONTAINER_ID,
	  .otlp = "container.id",
	  .datadog = "container_id",
	  .offset = FIELD(container_id) },
	{ .label = RBP_LABEL_RUBY_VERSION,
	  .otlp = "process.runtime.version",
	  .datadog = "runtime_version",
	  .offset = FIELD(ruby_version) },
	{ .label = RBP_LABEL_RUNTIME_ID,
	  .otlp = "service.instance.id",
	  .datadog = "runtime-id",
	  .offset = FIELD(runtime_id) },
	{ .label = RBP_LABEL_POD, .otlp = "k8s.pod.name", .datadog = "pod_name", .offset = FIELD(pod) },
	{ .label = RBP_LABEL_NAMESPACE,
	  .otlp = "k8s.namespace.name",
	  .datadog = "kube_namespace",
	  .offset = FIELD(namespace) },
	{ .label = RBP_LABEL_CONTAINER,
	  .otlp = "k8s.container.name",
	  .datadog = "kube_container_name",
	  .offset = FIELD(container) },
};

const struct rbp_identity_name *rbp_identity_name(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (rbp_key_is(key, names[i].label))
			return &names[i];
	return NULL;
}

bool rbp_is_identity_label(const char *key)
{
	return rbp_identity_name(key) || rbp_starts_with(key, RBP_POD_LABEL);
}

bool rbp_is_process_label(const char *key)
{
	return rbp_key_is(key, RBP_LABEL_PID) || rbp_is_identity_label(key);
}

bool rbp_is_service_label(const char *key)
{
	return rbp_key_is(key, RBP_LABEL_SERVICE_NAME);
}

bool rbp_is_local_label(const char *key)
{
	return rbp_key_is(key, RBP_LABEL_PEER);
}

bool rbp_is_time_label(const char *key)
{
	return rbp_key_is(key, RBP_LABEL_END_TIMESTAMP_NS) || rbp_key_is(key, RBP_LABEL_BORN_MS) ||
	       rbp_key_is(key, RBP_LABEL_GC_AGE);
}

char *rbp_plain_label(const char *label)
{
	char *plain = rbp_format("%s", label);

	for (char *at = plain; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	return plain;
}

static void label_identity(struct rbp_profile *period, const struct rbp_identity *identity, struct rbp_labels *labels)
{
	struct rbp_identity named = *identity;

	if (!named.service || !*named.service)
		named.service = "unknown_service";
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *value = *(const char **)((char *)&named + names[i].offset);

		rbp_label_add_text(period, labels, names[i].label, value ? value : "");
	}
	for (const struct rbp_tag *tag = named.pod_labels; tag < named.pod_labels + RBP_MAX_POD_LABELS && tag->key;
	     tag++) {
		RBP_CLEANUP(rbp_free) char *key = rbp_format(RBP_POD_LABEL "%s", tag->key);

		rbp_labels_text(period, labels, key, tag->value ? tag->value : "");
	}
}

static uint32_t join_labels(struct rbp_copier *copier, uint32_t own, const struct rbp_labels *identity)
{
	struct rbp_labels labels;
	const struct rbp_label *items = rbp_profile_labels_at(copier->from, own, &labels.count);

	for (size_t i = 0; i < labels.count; i++)
		labels.items[i] = rbp_copy_label(copier, &items[i]);
	for (size_t i = 0; i < identity->count && labels.count < RBP_MAX_LABELS; i++)
		labels.items[labels.count++] = identity->items[i];
	return rbp_profile_labels(copier->to, &labels);
}

void rbp_period_add(struct rbp_profile *period, const struct rbp_profile *process, const struct rbp_identity *identity)
{
	struct rbp_labels labels = { .count = 0 };

	rbp_period_adopt_types(period, process);
	RBP_CLEANUP(rbp_copier_clear) struct rbp_copier copier = rbp_copier_new(period, process);

	label_identity(period, identity, &labels);
	for (uint32_t i = 0; i < process->samples.count; i++) {
		const struct rbp_sample *sample = rbp_profile_sample_at(process, i);
		uint32_t *joined = &copier.label_sets[sample->key.labels];

		if (!*joined)
			*joined = join_labels(&copier, sample->key.labels, &labels);
		int64_t *sums = rbp_profile_sample(period, rbp_copy_stack(&copier, sample->key.stack), *joined);
		for (uint32_t type = 0; type < process->type_count; type++)
			if (copier.types[type] >= 0)
				rbp_value_add(&sums[copier.types[type]], sample->values[type]);
	}
	rbp_stats_copy_of_processes(period, process);
}
