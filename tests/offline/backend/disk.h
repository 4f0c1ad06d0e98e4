/* Real files, behind calls that can fail; and a kill, after which nothing that the agent does has any effect. */
#pragma once
#include <stdbool.h>

extern struct disk {
	int error; /* of each call that needs space; the counters, once written, need none */
	int read_error; /* of opening a file that exists */
	bool no_unnamed_files; /* as on NFS */
	int steps_left; /* the kill comes in place of the step that makes this 0 */
	bool killed;
} disk;

/* Counts a step: a change to a file, or a request or its answer on the way. Returns false from the kill on. */
bool take_step(void);
