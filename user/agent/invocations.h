/*
 * The command line that each process was started with. A server overwrites its own with a title, and its forks have
 * only that, so rules on commands need it kept from the exec on. The rules judge it anew each time, so it outlasts a
 * reload.
 */
#pragma once
#include "abi/records.h"
#include "base/table.h"

/* Shared by a program and its forks. */
struct rbp_invocation {
	char *command; /* the first command line that was seen, joined by spaces; NULL if there was no room for it */
	bool is_title; /* the process had overwritten the real one by then */
	char *script; /* NULL until it is known */
	uint32_t holders;
	struct rbp_invocations *all;
};

struct rbp_invocations {
	struct rbp_table processes;
	size_t bytes; /* of the command lines */
	uint64_t prune_ns;
	bool has_warned;
};

struct rbp_invocations rbp_invocations_new(void);
void rbp_invocations_clear(struct rbp_invocations *invocations);

/* The process is a fork of `parent`, or with 0 runs a new program. `exec` has that one's command line, or is NULL. */
void rbp_invocations_begin(struct rbp_invocations *invocations, int pid, int parent,
			   const struct rbp_change_record *exec);
/* Borrowed. For a process whose beginning was not heard of, it is made from what /proc shows now. */
struct rbp_invocation *rbp_invocations_get(struct rbp_invocations *invocations, int pid);
/* Call it when execs may be missed, as between two engines: the next look at each process checks for one. */
void rbp_invocations_recheck(struct rbp_invocations *invocations);
/* Forgets the processes that have gone. Most calls do nothing. */
void rbp_invocations_prune(struct rbp_invocations *invocations, uint64_t now);

/* Both take NULL too. */
struct rbp_invocation *rbp_invocation_hold(struct rbp_invocation *invocation);
void rbp_invocation_release(struct rbp_invocation **invocation);

/* Joins the arguments, as /proc/PID/cmdline has them, by spaces. Returns whether there were several. */
bool rbp_command_join(const char *arguments, size_t size, char line[RBP_COMMAND_BYTES + 1]);
