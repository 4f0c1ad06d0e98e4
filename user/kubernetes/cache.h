/* What rbperf keeps of each pod, by UID and by container id. Not thread-safe. */
#pragma once
#include <jansson.h>

#include "base/table.h"
#include "kubernetes/pod.h"

/* How long what has gone is still found, for the last period of its processes. */
#define RBP_POD_LINGER_NS (300 * RBP_SECOND)

struct rbp_pod_cache {
	struct rbp_table entries;
	const struct rbp_words *labels; /* the chosen ones */
};

struct rbp_pod_cache rbp_pod_cache_new(const struct rbp_words *labels);
/* Takes in a Pod object of the API. Unless seen again, it is forgotten at `expires_ns`; 0 is never. */
void rbp_pod_cache_put(struct rbp_pod_cache *cache, const json_t *object, uint64_t expires_ns);
/* Gives that time to every entry that has none. */
void rbp_pod_cache_expire(struct rbp_pod_cache *cache, uint64_t expires_ns);
void rbp_pod_cache_forget(struct rbp_pod_cache *cache, uint64_t now_ns);
bool rbp_pod_cache_find(const struct rbp_pod_cache *cache, const char *id, struct rbp_pod *out);

/* The string at a path of keys that ends with NULL, or "". */
__attribute__((sentinel)) const char *rbp_json_text_at(const json_t *object, ...);
