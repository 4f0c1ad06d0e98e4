#include "kubernetes/cache.h"

#include <stdarg.h>
#include <string.h>

#define MAX_ENTRIES 20000
#define COPY(field, text) snprintf(field, sizeof(field), "%s", text)
#define CRON_DIGITS 8

struct entry {
	char id[72], uid[72]; /* a container's id, or one of the pod's own */
	uint64_t expires_ns;
	struct rbp_pod pod;
};

const char *rbp_json_text_at(const json_t *object, ...)
{
	va_list keys;

	va_start(keys, object);
	for (const char *key; (key = va_arg(keys, const char *));)
		object = json_object_get(object, key);
	va_end(keys);
	return json_is_string(object) ? json_string_value(object) : "";
}

struct rbp_pod_cache rbp_pod_cache_new(const struct rbp_words *labels)
{
	return (struct rbp_pod_cache){ .entries = RBP_TABLE(struct entry, id), .labels = labels };
}

/* The first of these labels that the pod has. */
static const char *first_label(const json_t *metadata, const char *const *keys)
{
	const char *value = "";

	while (*keys && !*value)
		value = rbp_json_text_at(metadata, "labels", *keys++, NULL);
	return value;
}

/* A Deployment owns its pods through a ReplicaSet, and a CronJob through a Job, whose names end in what changes. */
static void name_after_owner(const json_t *metadata, struct rbp_pod *pod)
{
	const json_t *owner = json_array_get(json_object_get(metadata, "ownerReferences"), 0);
	const char *kind = rbp_json_text_at(owner, "kind", NULL);

	COPY(pod->service, *kind && strcmp(kind, "Node") != 0 ? rbp_json_text_at(owner, "name", NULL) : pod->name);
	char *dash = strrchr(pod->service, '-');
	if (!dash)
		return;
	const char *suffix = dash + 1, *hash = rbp_json_text_at(metadata, "labels", "pod-template-hash", NULL);
	size_t digits = strspn(suffix, "0123456789");
	bool of_deployment = strcmp(kind, "ReplicaSet") == 0 && strcmp(suffix, hash) == 0;
	bool of_cron_job = strcmp(kind, "Job") == 0 && digits >= CRON_DIGITS && !suffix[digits];

	if (of_deployment || of_cron_job)
		*dash = 0;
}

static void describe(const struct rbp_pod_cache *cache, const json_t *metadata, struct rbp_pod *pod)
{
	static const char *const service[] = { "tags.datadoghq.com/service", "app.kubernetes.io/name", "app", NULL };
	static const char *const environment[] = { "tags.datadoghq.com/env", NULL };
	static const char *const version[] = { "tags.datadoghq.com/version", "app.kubernetes.io/version", NULL };

	COPY(pod->name, rbp_json_text_at(metadata, "name", NULL));
	COPY(pod->namespace, rbp_json_text_at(metadata, "namespace", NULL));
	COPY(pod->service, first_label(metadata, service));
	COPY(pod->environment, first_label(metadata, environment));
	COPY(pod->version, first_label(metadata, version));
	if (!*pod->service)
		name_after_owner(metadata, pod);
	RBP_VEC_EACH(key, cache->labels) {
		const char *value = rbp_json_text_at(metadata, "labels", *key, NULL);

		if (!*value)
			continue;
		COPY(pod->labels[pod->label_count].key, *key);
		COPY(pod->labels[pod->label_count].value, value);
		pod->label_count++;
	}
}

static void put(struct rbp_pod_cache *cache, struct entry entry, const char *id, const char *container)
{
	COPY(entry.id, id);
	COPY(entry.pod.container, container);
	if (*id && (cache->entries.count < MAX_ENTRIES || rbp_table_find(&cache->entries, entry.id)))
		*(struct entry *)rbp_table_get(&cache->entries, entry.id, NULL) = entry;
}

void rbp_pod_cache_put(struct rbp_pod_cache *cache, const json_t *object, uint64_t expires_ns)
{
	static const char *const lists[] = { "containerStatuses", "initContainerStatuses",
					     "ephemeralContainerStatuses" };
	const json_t *metadata = json_object_get(object, "metadata");
	struct entry entry = { .expires_ns = expires_ns };

	COPY(entry.uid, rbp_json_text_at(metadata, "uid", NULL));
	describe(cache, metadata, &entry.pod);
	/* Containers that the pod no longer lists have been replaced. */
	RBP_TABLE_EACH(struct entry, old, &cache->entries)
		if (!old->expires_ns && strcmp(old->uid, entry.uid) == 0)
			old->expires_ns = rbp_now_ns() + RBP_POD_LINGER_NS;
	put(cache, entry, entry.uid, "");
	/* This, not the UID, is in the cgroup of a static pod. */
	put(cache, entry, rbp_json_text_at(metadata, "annotations", "kubernetes.io/config.hash", NULL), "");
	for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
		const json_t *statuses = json_object_get(json_object_get(object, "status"), lists[list]);

		for (size_t i = 0; i < json_array_size(statuses); i++) {
			const json_t *status = json_array_get(statuses, i);
			const char *id = strstr(rbp_json_text_at(status, "containerID", NULL), "://");

			if (id)
				put(cache, entry, id + strlen("://"), rbp_json_text_at(status, "name", NULL));
		}
	}
}

void rbp_pod_cache_expire(struct rbp_pod_cache *cache, uint64_t expires_ns)
{
	RBP_TABLE_EACH(struct entry, entry, &cache->entries)
		if (!entry->expires_ns)
			entry->expires_ns = expires_ns;
}

void rbp_pod_cache_forget(struct rbp_pod_cache *cache, uint64_t now_ns)
{
	for (uint32_t i = cache->entries.count; i--;) {
		const struct entry *entry = rbp_table_at(&cache->entries, i);
		char id[sizeof(entry->id)];

		if (entry->expires_ns && entry->expires_ns <= now_ns)
			rbp_table_remove(&cache->entries, memcpy(id, entry->id, sizeof(id)));
	}
}

bool rbp_pod_cache_find(const struct rbp_pod_cache *cache, const char *id, struct rbp_pod *out)
{
	char key[sizeof(((struct entry *)0)->id)] = "";

	COPY(key, id ? id : "");
	const struct entry *entry = rbp_table_find(&cache->entries, key);
	if (entry)
		*out = entry->pod;
	return entry;
}
