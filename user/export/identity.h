/* Who a profiled process is. Outputs carry this as labels; docs/backends.md gives their names. */
#pragma once
#include <string.h>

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
 * Adds one process's samples to the profile of a whole period, labelled with its identity, and the statistics of
 * that process. A period without sample types takes them, and its sampling period, from the first process.
 */
void rbp_period_add(struct rbp_profile *period, const struct rbp_profile *process, const struct rbp_identity *identity);

/* A pod's label is a sample's label of this prefix and its own key. */
#define RBP_POD_LABEL "pod_label."

/* What one part of an identity is called in a profile, and by each back end. */
struct rbp_identity_name {
	enum rbp_label_id label;
	const char *otlp, *datadog;
	size_t offset; /* in struct rbp_identity */
};

/* NULL for a pod's label, and for a label that is no part of an identity. */
const struct rbp_identity_name *rbp_identity_name(const char *key);

/* Tests of a label's key. They take its text, since the keys of a pod's labels are not in the schema. */
static inline bool rbp_key_is(const char *key, enum rbp_label_id label)
{
	return strcmp(key, rbp_label_name(label)) == 0;
}

bool rbp_is_identity_label(const char *key);
/* Those, and the PID. */
bool rbp_is_process_label(const char *key);
bool rbp_is_service_label(const char *key);
/* A timestamp or an age, which has ever new values. */
bool rbp_is_time_label(const char *key);
/* One that no back end gets. A crawler has ever new peers, and a back end would make a series of each. */
bool rbp_is_local_label(const char *key);

/* With `_` for all but letters and digits, as Prometheus and Pyroscope want names. The caller frees it. */
char *rbp_plain_label(const char *label);
