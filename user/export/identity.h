/* Who a profiled process is. Outputs carry this as labels; docs/backends.md gives their names. */
#pragma once
#include "kubernetes/options.h"
#include "profile/profile.h"

struct rbp_tag {
	const char *key, *value;
};

/* Every text is borrowed and untrusted, and NULL or empty when not known. */
struct rbp_identity {
	const char *service, *environment, *version, *host, *container_id, *ruby_version;
	const char *runtime_id; /* a UUID that lasts from fork or exec to exit or exec */
	const char *pod, *namespace, *container;
	struct rbp_tag pod_labels[RBP_MAX_POD_LABELS]; /* up to the first without a key */
};

/*
 * Adds one process's samples to the profile of a whole period, labelled with its identity, and its `process.PID.`
 * statistics. A period without sample types takes them, and its sampling period, from the first process.
 */
void rbp_period_add(struct rbp_profile *period, const struct rbp_profile *process, const struct rbp_identity *identity);

/* A pod's label is a sample's label of this prefix and its own key. */
#define RBP_POD_LABEL "pod_label."

/* What one part of an identity is called in a profile, and by each back end. */
struct rbp_identity_name {
	const char *label, *otlp, *datadog;
	size_t offset; /* in struct rbp_identity */
};

/* NULL for a pod's label, and for a label that is no part of an identity. */
const struct rbp_identity_name *rbp_identity_name(const char *label);
bool rbp_is_identity_label(const char *label);
/* With `_` for all but letters and digits, as Prometheus and Pyroscope want names. The caller frees it. */
char *rbp_plain_label(const char *label);
