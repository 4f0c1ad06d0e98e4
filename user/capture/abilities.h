/* What the running kernel can do. It is asked, not judged by its version: distributions backport features and fixes. */
#pragma once
#include <stdbool.h>

enum rbp_kernel_ability {
	RBP_KERNEL_UPROBES,
	RBP_KERNEL_UPROBE_LINKS, /* uprobe_multi links whose PID filter lets every thread of the process through */
	RBP_KERNEL_SOCKET_TRACEPOINTS, /* at each send on any socket */
	RBP_KERNEL_SOCKET_FENTRY, /* a program at the start of a function that every send calls */
	RBP_KERNEL_ABILITIES,
};

/* For tests of the older paths, RBPERF_KERNEL_LACKS="uprobes uprobe_links" in the environment hides any of them. */
bool rbp_kernel_can(enum rbp_kernel_ability ability);
