/* What each process was started as, which a title hides. The rules judge it anew each time, so it outlasts a reload. */
#pragma once
#include "abi/records.h"
#include "base/table.h"

/* Shared by a program and its forks. */
struct rbp_origin {
	char *command; /* the first command line that was seen, joined by spaces; NULL if there was no room for it */
	bool is_title; /* it was too late for the real one */
	char *script; /* NULL until it is known */
	uint32_t holders;
	struct rbp_origins *all;
};

struct rbp_origins {
	struct rbp_table processes;
	size_t bytes; /* of the command lines */
	uint64_t prune_ns;
	bool has_warned;
};

struct rbp_origins rbp_origins_new(void);
void rbp_origins_clear(struct rbp_origins *origins);

/* The process is a fork of `parent`, or with 0 runs a new program. `exec` has that one's command line, or is NULL. */
void rbp_origins_begin(struct rbp_origins *origins, int pid, int parent, const struct rbp_change_record *exec);
/* Borrowed. For a process whose beginning was not heard of, it is made from what /proc shows now. */
struct rbp_origin *rbp_origins_get(struct rbp_origins *origins, int pid);
/* Execs may go unheard for a moment, so each process will be checked to run the same program. */
void rbp_origins_doubt(struct rbp_origins *origins);
/* Forgets the processes that have gone. Most calls do nothing. */
void rbp_origins_prune(struct rbp_origins *origins, uint64_t now);

/* Both take NULL too. */
struct rbp_origin *rbp_origin_hold(struct rbp_origin *origin);
void rbp_origin_release(struct rbp_origin **origin);

/* Joins the arguments, as /proc/PID/cmdline has them, by spaces. Returns whether there were several. */
bool rbp_command_join(const char *arguments, size_t size, char line[RBP_COMMAND_BYTES + 1]);
