#include "export/identity.h"

#include <ctype.h>
#include <string.h>

#include "store/period.h"

#define FIELD(name) offsetof(struct rbp_identity, name)

static const struct rbp_identity_name names[] = {
	{ "service_name", "service.name", "service", FIELD(service) },
	{ "env", "deployment.environment.name", "env", FIELD(environment) },
	{ "version", "service.version", "version", FIELD(version) },
	{ "host", "host.name", "host", FIELD(host) },
	{ "container_id", "container.id", "container_id", FIELD(container_id) },
	{ "ruby_version", "process.runtime.version", "runtime_version", FIELD(ruby_version) },
	{ "runtime_id", "service.instance.id", "runtime-id", FIELD(runtime_id) },
	{ "pod", "k8s.pod.name", "pod_name", FIELD(pod) },
	{ "namespace", "k8s.namespace.name", "kube_namespace", FIELD(namespace) },
	{ "container", "k8s.container.name", "kube_container_name", FIELD(container) },
};

const struct rbp_identity_name *rbp_identity_name(const char *label)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(names[i].label, label) == 0)
			return &names[i];
	return NULL;
}

bool rbp_is_identity_label(const char *label)
{
	return rbp_identity_name(label) || rbp_starts_with(label, RBP_POD_LABEL);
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

		rbp_labels_text(period, labels, names[i].label, value ? value : "");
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
	RBP_VEC_EACH(comment, &process->comments)
		if (rbp_starts_with(rbp_profile_text(process, *comment), "#process."))
			RBP_VEC_PUSH(&period->comments, rbp_copy_string(&copier, *comment));
}
