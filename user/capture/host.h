/* What capture needs from the machine. Each check gives 0, or an error with its fix. */
#pragma once
#include "base/log.h"

struct rbp_host_check {
	const char *subject;
	/* On success, describes what it found in err->cause. */
	int (*run)(struct rbp_error *err);
};

/* Ends with a NULL subject. */
extern const struct rbp_host_check rbp_host_checks[];

bool rbp_host_has_uprobes(void);
bool rbp_host_kernel_since(unsigned int major, unsigned int minor);

/* The first failure. */
int rbp_host_check_all(struct rbp_error *err);
