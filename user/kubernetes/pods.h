/* The pods of this node, kept current by a thread that lists and watches them. */
#pragma once
#include "base/log.h"
#include "kubernetes/pod.h"

struct rbp_pods;

/* `options` must be finished and enabled, and are borrowed. Returns at once: a server that is down is tried again. */
int rbp_pods_new(const struct rbp_kubernetes_options *options, struct rbp_pods **out, struct rbp_error *err);
/*
 * By the container's id, else by the pod's UID, with dashes; either may be NULL or empty. Never waits for the network.
 * A container is listed some time after it starts, so ask again each period until `container` is set.
 */
bool rbp_pods_find(struct rbp_pods *pods, const char *container_id, const char *pod_uid, struct rbp_pod *out);
void rbp_pods_free(struct rbp_pods **pods);
