/* The agent's settings for Kubernetes. docs/backends.md describes each. */
#pragma once
#include "base/words.h"
#include "http/options.h"

#define RBP_MAX_POD_LABELS 8

struct rbp_kubernetes_options {
	bool present, turned_off; /* the section, and its key */
	bool enabled;
	struct rbp_server_options server;
	char *node;
	struct rbp_words labels; /* the keys of the pod labels that samples are to carry */
};
