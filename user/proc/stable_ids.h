/*
 * Ids that tell processes, and where they run, apart in a merge of profiles. Each is a hash, and the same in every run.
 * None is 0.
 */
#pragma once
#include "proc/process.h"

/* The place in which a PID names one process: this boot of this machine, and this PID namespace. */
uint64_t rbp_stable_id_of_place(void);
/* As that, but it outlasts a reboot if rbperf is in the host's PID namespace. `host` is the machine's name. */
uint64_t rbp_stable_id_of_host(const char *host);
/* Lasts from fork to exit. `otherwise` stands in for the start time of a process that is gone. */
uint64_t rbp_stable_id_of_process(const struct rbp_process *process, uint64_t otherwise);
/* Of the processes that are followed from these, in whatever order. */
uint64_t rbp_stable_id_of_family(const int *pids, size_t count, bool children);
