/* What capture needs from the machine. Each check gives 0, or an error with its fix. */
#pragma once
#include "base/log.h"

struct rbp_host_check {
	const char *subject;
	/* On success, describes what it found in err->cause. */
	int (*run)(struct rbp_error *err);
};

/* `patched` is the user's word that the kernel has the fixes which its version lacks. */
int rbp_host_check_kernel(bool patched, struct rbp_error *err);
/* The others. Ends with a NULL subject. */
extern const struct rbp_host_check rbp_host_checks[];

/* The first failure. Nothing may be loaded into the kernel before this has passed. Raises the limit on open files. */
int rbp_host_check(bool patched_kernel, struct rbp_error *err);
