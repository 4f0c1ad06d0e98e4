/*
 * What /proc tells of a PID without opening the process, which needs no right to its memory. Two calls may see two
 * processes, if the PID was reused in between: the start time tells them apart.
 */
#pragma once
#include <sys/types.h>

#include "base/file.h"

/* From /proc/PID/stat. What the file lacks or hides is 0. */
struct rbp_proc_stat {
	char name[64];
	int parent;
	uint64_t start_ticks; /* since the boot */
	uint64_t code_end, stack_start; /* addresses */
	bool is_killed; /* this thread was or is being killed: by a signal, or by another's exit or exec */
};

/* One of its files, such as "cmdline". On failure *out is left alone. */
int rbp_proc_read(int pid, const char *name, struct rbp_bytes *out);
/* Returns false if the text ends before the start time. */
bool rbp_proc_stat_parse(const char *text, struct rbp_proc_stat *stat);
/* Zeroed if the process is gone. */
struct rbp_proc_stat rbp_proc_stat(int pid);
bool rbp_proc_effective_user(int pid, uid_t *user);
/* `link` is as one in /proc/PID/ns reads: "pid:[4026531836]". */
bool rbp_proc_is_in_namespace(int pid, const char *link);
