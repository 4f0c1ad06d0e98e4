/*
 * rbperf's own limit on open files. Much is read through a file that is open only briefly, and a failure there
 * looks like a process that has ended. So whatever keeps files open asks first, and leaves some to spare.
 */
#pragma once
#include "base/log.h"

/* As far as the hard limit allows. A command to run must have been forked before. */
void rbp_descriptors_raise_limit(void);
/* Is there room for so many more, besides the spare ones? Else -EMFILE, and a cause that begins "cannot `purpose`". */
int rbp_descriptors_check(size_t wanted, const char *purpose, struct rbp_error *err);

#define RBP_FIX_DESCRIPTORS "raise the limit: `ulimit -n 65536`, or LimitNOFILE in a systemd unit"
