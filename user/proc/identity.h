/*
 * Ids that tell processes, and where they run, apart in a merge of profiles. Each is a hash, and the same in every run.
 * None is 0.
 */
#pragma once
#include "proc/process.h"

/* Where PIDs mean what they do to rbperf: this boot of this machine, and this PID namespace. */
uint64_t rbp_identity_of_place(void);
/* The same after a reboot too, unless that makes the namespace another. `host` is the machine's name. */
uint64_t rbp_identity_of_host(const char *host);
/* Lasts from fork to exit. `otherwise` stands in for the start time of a process that is gone. */
uint64_t rbp_identity_of_process(const struct rbp_process *process, uint64_t otherwise);
/* Of the processes that are followed from these, in whatever order. */
uint64_t rbp_identity_of_family(const int *pids, size_t count, bool children);
