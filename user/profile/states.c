#include "profile/states.h"

#include <string.h>

const char *const rbp_state_names[RBP_STATES] = {
	[RBP_RUNNING] = "running", [RBP_GC] = "gc",	      [RBP_RUNNABLE] = "runnable", [RBP_GVL_WAIT] = "gvl_wait",
	[RBP_LOCK] = "lock",	   [RBP_IO] = "io",	      [RBP_SLEEP] = "sleep",	   [RBP_WAIT] = "wait",
	[RBP_STOPPED] = "stopped", [RBP_UNKNOWN] = "unknown",
};

enum rbp_state rbp_state_named(const char *name)
{
	enum rbp_state state = 0;

	while (state < RBP_UNKNOWN && strcmp(rbp_state_names[state], name) != 0)
		state++;
	return state;
}
