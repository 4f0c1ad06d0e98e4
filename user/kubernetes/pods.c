/*
 * As Kubernetes' own clients do, this lists the node's pods, and then watches for changes from the list's resource
 * version on. A watch that ends is taken up again from the last version seen. If the server no longer has that version,
 * or the stream cannot be understood, it starts again with a list.
 */
#include "kubernetes/pods.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/threads.h"
#include "http/client.h"
#include "kubernetes/cache.h"

/* A parsed page takes several times its size, so pages are small. */
#define PAGE_PODS 50
#define MAX_MESSAGE_BYTES (32 << 20)
#define LIST_TIMEOUT_NS (60 * RBP_SECOND)
#define WATCH_S 300
#define RETRY_MIN_NS (800 * RBP_MS)
#define RETRY_MAX_NS (30 * RBP_SECOND)
/* A watch that lasted this long worked, however it ended. */
#define STEADY_NS (10 * RBP_SECOND)
#define GONE 410

struct rbp_pods {
	const struct rbp_kubernetes_options *options;
	struct rbp_client *client;
	pthread_t thread;
	pthread_mutex_t mutex;
	struct rbp_pod_cache cache;
	/* The rest is the thread's own. */
	char *version; /* to watch from; NULL when a list is due */
	RBP_VEC(char) received;
	bool warned;
};

static void free_json(json_t **json)
{
	json_decref(*json);
}

/* For a query string. The caller frees it. */
static char *escape(const char *text)
{
	struct rbp_bytes escaped = { 0 };
	FILE *out = rbp_bytes_open(&escaped);

	for (; *text; text++)
		fprintf(out, isalnum((unsigned char)*text) ? "%c" : "%%%02X", (unsigned char)*text);
	fclose(out);
	return escaped.data;
}

static void note_version(struct rbp_pods *pods, const json_t *object)
{
	const char *version = rbp_json_text_at(object, "metadata", "resourceVersion", NULL);

	rbp_free(&pods->version);
	pods->version = *version ? escape(version) : NULL;
}

static void keep(struct rbp_pods *pods, const json_t *object, bool deleted)
{
	RBP_LOCK(&pods->mutex);

	rbp_pod_cache_put(&pods->cache, object, deleted ? rbp_now_ns() + RBP_POD_LINGER_NS : 0);
	rbp_pod_cache_forget(&pods->cache, rbp_now_ns());
}

static bool collect(void *context, const char *data, size_t size)
{
	struct rbp_pods *pods = context;

	if (pods->received.count + size > MAX_MESSAGE_BYTES)
		return false;
	RBP_VEC_RESERVE(&pods->received, pods->received.count + size);
	memcpy(pods->received.items + pods->received.count, data, size);
	pods->received.count += size;
	return true;
}

static int get(struct rbp_pods *pods, const char *query, uint64_t timeout_ns, rbp_body_reader *reader,
	       struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free)
	char *path = rbp_format("/api/v1/pods?fieldSelector=spec.nodeName%%3D%s&%s", pods->options->node, query);
	struct rbp_request request = { .path = path, .headers = "Accept: application/json\n" };
	struct rbp_response response;

	RBP_VEC_FREE(&pods->received);
	int ret = rbp_client_send(pods->client, &request, timeout_ns, reader, pods, &response, err);
	if (ret || response.status == 200)
		return ret;
	rbp_response_explain(&response, response.body, err);
	if (response.status == 403)
		snprintf(err->fix, sizeof(err->fix),
			 "bind the agent's account to a ClusterRole with list and watch on pods");
	return response.status == GONE ? -ESTALE : -EIO;
}

static void expire_all(struct rbp_pods *pods)
{
	RBP_LOCK(&pods->mutex);

	rbp_pod_cache_expire(&pods->cache, rbp_now_ns() + RBP_POD_LINGER_NS);
}

static int list(struct rbp_pods *pods, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_free) char *next = NULL;

	for (;;) {
		RBP_CLEANUP(rbp_free) char *query = rbp_format("limit=%d&continue=%s", PAGE_PODS, next ? next : "");
		int ret = get(pods, query, LIST_TIMEOUT_NS, collect, err);

		if (ret)
			return ret;
		RBP_CLEANUP(free_json)
		json_t *page = json_loadb(pods->received.items, pods->received.count, JSON_ALLOW_NUL, NULL);
		const json_t *items = json_object_get(page, "items");
		if (!*rbp_json_text_at(page, "metadata", "resourceVersion", NULL))
			return rbp_fail(err, -EPROTO, "check url in [kubernetes]", "the answer is not a list of pods");
		if (!next)
			expire_all(pods);
		for (size_t i = 0; i < json_array_size(items); i++)
			keep(pods, json_array_get(items, i), false);
		free(next);
		next = escape(rbp_json_text_at(page, "metadata", "continue", NULL));
		if (!*next) {
			note_version(pods, page);
			return 0;
		}
	}
}

/* Says when it starts to fail, and when it works again. */
static void report(struct rbp_pods *pods, int ret, const struct rbp_error *err)
{
	bool failing = ret;

	if (ret == -ESTALE || ret == -ECANCELED || failing == pods->warned)
		return;
	if (failing)
		rbp_warn(err->fix, "cannot follow this node's pods, so new ones go without their names for now: %s",
			 err->cause);
	else
		rbp_info("Following this node's pods again.");
	pods->warned = failing;
}

/* Returns false if a new list is needed: after an ERROR, which is how a 410 comes within a stream, or any other text.
 */
static bool take_event(struct rbp_pods *pods, const char *line, size_t size)
{
	RBP_CLEANUP(free_json) json_t *event = json_loadb(line, size, JSON_ALLOW_NUL, NULL);
	const json_t *object = json_object_get(event, "object");
	const char *type = rbp_json_text_at(event, "type", NULL);
	bool deleted = strcmp(type, "DELETED") == 0;

	if (deleted || strcmp(type, "ADDED") == 0 || strcmp(type, "MODIFIED") == 0)
		keep(pods, object, deleted);
	else if (strcmp(type, "BOOKMARK") != 0)
		object = NULL;
	note_version(pods, object);
	if (object)
		report(pods, 0, NULL);
	return pods->version;
}

static bool take_events(void *context, const char *data, size_t size)
{
	struct rbp_pods *pods = context;

	for (const char *end; (end = memchr(data, '\n', size)); size -= end + 1 - data, data = end + 1) {
		if (!collect(pods, data, end - data) || !take_event(pods, pods->received.items, pods->received.count)) {
			rbp_free(&pods->version);
			return false;
		}
		pods->received.count = 0;
	}
	return collect(pods, data, size);
}

static int watch(struct rbp_pods *pods, struct rbp_error *err)
{
	uint64_t now = rbp_now_ns(), seconds = WATCH_S + rbp_hash(&now, sizeof(now)) % WATCH_S;
	RBP_CLEANUP(rbp_free)
	char *query = rbp_format("watch=1&allowWatchBookmarks=true&resourceVersion=%s&timeoutSeconds=%d", pods->version,
				 (int)seconds);
	int ret = get(pods, query, seconds * RBP_SECOND + LIST_TIMEOUT_NS, take_events, err);

	if (ret == -ESTALE)
		rbp_free(&pods->version);
	return pods->version ? ret : -ESTALE;
}

static void *run(void *argument)
{
	struct rbp_pods *pods = argument;
	unsigned int failures = 0;

	do {
		uint64_t started_ns = rbp_now_ns();
		struct rbp_error err;
		int ret = pods->version ? 0 : list(pods, &err);

		if (!ret)
			ret = watch(pods, &err);
		failures = ret && rbp_now_ns() - started_ns < STEADY_NS ? failures + 1 : 0;
		if (ret)
			report(pods, ret, &err);
	} while (rbp_client_pause(pods->client, rbp_backoff_ns(failures, RETRY_MIN_NS, RETRY_MAX_NS)));
	return NULL;
}

int rbp_pods_new(const struct rbp_kubernetes_options *options, struct rbp_pods **out, struct rbp_error *err)
{
	struct rbp_client *client;
	int ret = rbp_client_new(&options->server, &client, err);

	if (ret)
		return ret;
	struct rbp_pods *pods = *out = rbp_alloc(1, sizeof(*pods));
	*pods = (struct rbp_pods){ .options = options,
				   .client = client,
				   .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .cache = rbp_pod_cache_new(&options->labels) };
	pods->thread = rbp_thread_start("rbperf-pods", run, pods);
	return 0;
}

bool rbp_pods_find(struct rbp_pods *pods, const char *container_id, const char *pod_uid, struct rbp_pod *out)
{
	RBP_LOCK(&pods->mutex);

	return rbp_pod_cache_find(&pods->cache, container_id, out) || rbp_pod_cache_find(&pods->cache, pod_uid, out);
}

void rbp_pods_free(struct rbp_pods **pods)
{
	struct rbp_pods *old = *pods;

	if (!old)
		return;
	rbp_client_cancel(old->client);
	pthread_join(old->thread, NULL);
	rbp_client_free(&old->client);
	rbp_table_clear(&old->cache.entries);
	RBP_VEC_FREE(&old->received);
	free(old->version);
	rbp_free(pods);
}
