/* What rbperf knows of one container's pod. */
#pragma once
#include "kubernetes/options.h"

/* A copy, which outlives the pod. What is not known is empty. */
struct rbp_pod {
	char name[254], namespace[64], container[64];
	char service[254], environment[64], version[64]; /* from well-known labels; the service else from its owner */
	struct {
		char key[318], value[64];
	} labels[RBP_MAX_POD_LABELS]; /* the chosen ones that it has */
	size_t label_count;
};
