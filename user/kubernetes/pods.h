/* The pods of this node, kept current by a thread that lists and watches them. */
#pragma once
#include "config/options.h"
#include "export/identity.h"

struct rbp_pods;

/* A copy, which outlives the pod. What is not known is empty. */
struct rbp_pod {
	char name[254], namespace[64], container[64];
	char service[254], environment[64], version[64]; /* from well-known labels; the service else from its owner */
	struct {
		char key[318], value[64];
	} labels[RBP_MAX_POD_LABELS]; /* the chosen ones that it has */
	size_t label_count;
};

/* `options` must be finished and enabled, and are borrowed. Returns at once: a server that is down is tried again. */
int rbp_pods_new(const struct rbp_kubernetes_options *options, struct rbp_pods **out, struct rbp_error *err);
/*
 * By the container's id, else by the pod's UID, with dashes; either may be NULL or empty. Never waits for the network.
 * A container is listed some time after it starts, so ask again each period until `container` is set.
 */
bool rbp_pods_find(struct rbp_pods *pods, const char *container_id, const char *pod_uid, struct rbp_pod *out);
void rbp_pods_free(struct rbp_pods **pods);
