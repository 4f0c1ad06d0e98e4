#include "profile/states.h"

const char *const rbp_state_names[RBP_STATES] = {
	[RBP_RUNNING] = "running", [RBP_GC] = "gc",	      [RBP_RUNNABLE] = "runnable", [RBP_GVL_WAIT] = "gvl_wait",
	[RBP_LOCK] = "lock",	   [RBP_IO] = "io",	      [RBP_SLEEP] = "sleep",	   [RBP_WAIT] = "wait",
	[RBP_STOPPED] = "stopped", [RBP_UNKNOWN] = "unknown",
};
